"""Which archived windows to delete. The answer depends only on the listing, the register and the time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum

from toolwear.core.names import Names
from toolwear.core.register import Mounting
from toolwear.plant.archive import ArchiveSettings
from toolwear.shop.archive.files import ArchivedWindow, pocket_key
from toolwear.store.database import Connection
from toolwear.store.learning import label_times, notable_mountings
from toolwear.store.names import read_names

MEASURED_WITHIN = timedelta(days=3)  # a tool taken out on Friday is measured on Monday
TRIMMED_SHARE = 0.9  # of the budget. The rest is what the agents write between two tidyings


class Priority(IntEnum):
    """When the budget is short, the lowest goes first."""

    UNMEASURED = 0
    MAY_BE_MEASURED = 1
    MEASURED = 2
    LATEST = 3  # the window that a measurement taken now would label
    LABELLED = 4


@dataclass(frozen=True)
class LivesToKeep:
    """Those that have a label, and those that may still get one."""

    mountings: Sequence[Mounting]
    label_times: Mapping[int, Sequence[datetime]]
    names: Names = field(default_factory=Names)  # a file keeps the name under which its window was sent


def read_lives(connection: Connection, since: datetime, now: datetime) -> LivesToKeep:
    labelled = label_times(connection, since)
    mountings = notable_mountings(connection, labelled, now - MEASURED_WITHIN)
    return LivesToKeep(mountings, labelled, read_names(connection))


def sound_expiry(settings: ArchiveSettings, now: datetime) -> datetime:
    return now - timedelta(days=settings.sound_days)


def unwanted(
    contents: Sequence[ArchivedWindow], lives: LivesToKeep, settings: ArchiveSettings
) -> list[ArchivedWindow]:
    """`contents` are in time order. A segment keeps its first window, and a life `windows_per_life`."""
    firsts = {one.segment_key: one for one in reversed(contents)}
    ranked = []
    for life_id, windows in _by_life(reversed(firsts.values()), lives):
        own = sorted(_ranked(windows, life_id, lives), reverse=True)
        ranked += own[: settings.windows_per_life]
    kept, room_bytes = set(), TRIMMED_SHARE * settings.budget_bytes
    for _, _, one in sorted(ranked, reverse=True):
        if (room_bytes := room_bytes - one.size_bytes) >= 0:
            kept.add(one.path)
    return [one for one in contents if one.path not in kept]


def _by_life(
    contents: Iterable[ArchivedWindow], lives: LivesToKeep
) -> Iterator[tuple[int | None, list[ArchivedWindow]]]:
    """Each stream apart. Where no life is known, a pocket's day stands in for one."""
    by_pocket: defaultdict[str, list[Mounting]] = defaultdict(list)
    for mounting in sorted(lives.mountings, key=lambda mounting: mounting.since):
        for name in lives.names.ever("machine", mounting.machine):
            by_pocket[pocket_key(name, mounting.pocket)].append(mounting)
    groups: defaultdict[tuple[int | None, object], list[ArchivedWindow]] = defaultdict(list)
    for one in contents:
        time, here = one.time + timedelta(seconds=1), by_pocket[one.pocket_key]  # names hold whole seconds
        place = bisect_right(here, time, key=lambda mounting: mounting.since)
        if place and one.time < (here[place - 1].until or time):
            groups[here[place - 1].life_id, one.stream].append(one)
        else:
            groups[None, (one.stream, one.pocket_key, one.time.date())].append(one)
    return ((life_id, sorted(windows, key=lambda one: one.time)) for (life_id, _), windows in groups.items())


def _ranked(
    windows: Sequence[ArchivedWindow], life_id: int | None, lives: LivesToKeep
) -> Iterator[tuple[Priority, float, ArchivedWindow]]:
    """A life is thinned in the order of its digests: evenly, and the same however often it is tidied."""
    times = lives.label_times.get(life_id or 0, ())
    labelled = {bisect_right(windows, time, key=lambda one: one.time) - 1 for time in times}
    for place, one in enumerate(windows):
        rank = int(one.segment_key, 16) / 16**16 if place else 1.0  # first cuts are the baseline
        if life_id is None:
            yield Priority.UNMEASURED, one.time.toordinal() + rank, one
        elif place in labelled:
            yield Priority.LABELLED, one.time.timestamp(), one
        elif place == len(windows) - 1:
            yield Priority.LATEST, one.time.timestamp(), one
        else:
            yield Priority.MEASURED if times else Priority.MAY_BE_MEASURED, rank, one
