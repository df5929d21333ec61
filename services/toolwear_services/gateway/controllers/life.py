"""Telling a reset of a tool's life counter, which means a new tool, from everything else that counters do."""

import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from toolwear_services.gateway.state import load_state, save_state

log = logging.getLogger(__name__)

HOLD_S = 5.0  # adapters report zeros while they start, and a tool's number and counter change apart
_RESET_SHARE = 0.25  # of the used life; a smaller step back is a correction, or a restored backup
_WHOLE_MAGAZINE = 4
_MOST_TOOLS = 10_000
_SAVE_EVERY_S = 60.0


class LifeCounter(msgspec.Struct, frozen=True):
    value: float
    counts_down: bool = False
    initial: float = 0.0  # its value when the tool is new; 0 where the controller does not report it


class ToolCounters(msgspec.Struct, frozen=True, omit_defaults=True):
    tool: str
    counters: dict[str, LifeCounter]  # by what they count
    same_since_s: float | None = None  # since when they have shown these values
    first_change_s: float | None = None  # since the listing before, where every change is known


class _SavedCounters(msgspec.Struct):
    version: int = 1
    lives: dict[str, ToolCounters] = {}
    old_until_s: dict[str, float] = {}  # up to when a tool's cutting is certainly not its successor's


class LifeCounters:
    """Remembers tools that are no longer listed: controllers remove and re-add them all the time."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        saved = load_state(file, _SavedCounters) if file else _SavedCounters()
        self._known, self._old_until_s = saved.lives, saved.old_until_s
        self._reset_since_s: dict[str, float] = {}
        self._saved_s = self._listed_s = -math.inf

    @property
    def has_unconfirmed_reset(self) -> bool:
        """A reset counts only once it has lasted for HOLD_S."""
        return bool(self._reset_since_s)

    def replaced(
        self, listed: Mapping[str, ToolCounters], now_s: float, may_be_stale: bool = False
    ) -> dict[str, float]:
        """The tools confirmed as new, each with the time from which the cutting is taken to be its own.

        `listed` has all that the controller shows now, by its own ids.
        """
        self._match_new_assets(listed)
        reset = [
            key
            for key, current in listed.items()
            if key in self._known and _is_reset(self._known[key], current)
        ]
        for key in reset:
            if key not in self._reset_since_s:
                self._old_until_s[key] = self._new_since_s(key, listed[key], now_s)
        self._reset_since_s = {key: self._reset_since_s.get(key, now_s) for key in reset}
        confirmed = [key for key in reset if now_s - self._reset_since_s[key] >= HOLD_S]
        if len(confirmed) >= _WHOLE_MAGAZINE and len(reset) == sum(map(self._was_used, listed)):
            log.warning(
                "All life counters were reset at once. This looks like lost data, so no tool counts as new."
            )
            confirmed, self._reset_since_s = [], {}
        new_since_s = {listed[key].tool: self._old_until_s.pop(key) for key in confirmed}
        for key in confirmed:
            del self._reset_since_s[key], self._known[key]
        for key, current in listed.items():
            if key not in self._reset_since_s:
                if key not in self._old_until_s or (current.counters and not may_be_stale):
                    self._old_until_s[key] = now_s
                self._remember(key, current)
        self._listed_s = now_s
        self._save(now_s, at_once=bool(confirmed))
        return new_since_s

    def note_rest(self, keys: Iterable[str], until_s: float) -> None:
        """These tools have not cut since they were last listed, so no successor has either."""
        for key in self._old_until_s.keys() & keys:
            self._old_until_s[key] = max(self._old_until_s[key], until_s)

    def _new_since_s(self, key: str, current: ToolCounters, now_s: float) -> float:
        """The earliest time that the evidence allows, so that doubt makes the new tool older."""
        old_until_s = min(self._old_until_s.get(key, now_s), now_s)
        first_change_s = current.first_change_s if old_until_s >= self._listed_s else None
        # The counter of a tool that has cut was last written after the replacement.
        reset_s = current.same_since_s if _is_unused(self._known[key], current) else None
        times_s = (each for each in (reset_s, first_change_s) if each is not None)
        return next((each for each in times_s if old_until_s <= each <= now_s), old_until_s)

    def _match_new_assets(self, listed: Mapping[str, ToolCounters]) -> None:
        """A new asset under the number of one that has gone is compared with that one."""
        gone = {current.tool: key for key, current in self._known.items() if key not in listed}
        for key, current in listed.items():
            if current.tool and key not in self._known and current.tool in gone:
                former = gone.pop(current.tool)
                self._known[key] = self._known.pop(former)
                if former in self._old_until_s:
                    self._old_until_s[key] = self._old_until_s.pop(former)

    def _was_used(self, key: str) -> bool:
        return key in self._known and any(_used(each) > 0 for each in self._known[key].counters.values())

    def _remember(self, key: str, current: ToolCounters) -> None:
        before = self._known.pop(key, ToolCounters("", {}))
        counters = dict(before.counters)
        for name, counter in current.counters.items():
            if counter.counts_down and not counter.initial:  # then its highest value so far is used
                most = max(counter.value, counters[name].initial if name in counters else 0)
                counter = LifeCounter(counter.value, True, most)
            counters[name] = counter
        self._known[key] = ToolCounters(current.tool, counters)
        if len(self._known) > _MOST_TOOLS:
            oldest = next(key for key in self._known if key not in self._reset_since_s)
            del self._known[oldest]
            self._old_until_s.pop(oldest, None)

    def _save(self, now_s: float, at_once: bool) -> None:
        if self._file and self._known and (at_once or now_s - self._saved_s >= _SAVE_EVERY_S):
            save_state(self._file, _SavedCounters(lives=self._known, old_until_s=self._old_until_s))
            self._saved_s = now_s


def _used(counter: LifeCounter) -> float:
    return counter.initial - counter.value if counter.counts_down else counter.value


def _is_unused(before: ToolCounters, now: ToolCounters) -> bool:
    return all(
        one.value == (one.initial or before.counters.get(name, one).initial)
        if one.counts_down
        else one.value in (0, one.initial)
        for name, one in now.counters.items()
    )


def _is_reset(before: ToolCounters, now: ToolCounters) -> bool:
    shared = before.counters.keys() & now.counters.keys()
    return any(_went_back_to_new(before.counters[name], now.counters[name]) for name in shared)


def _went_back_to_new(before: LifeCounter, now: LifeCounter) -> bool:
    if before.counts_down != now.counts_down:
        return False
    if not now.counts_down:
        # `initial` is not the origin: some controllers put the limit there.
        return 0 <= now.value < before.value and (
            now.value <= _RESET_SHARE * before.value or now.value == now.initial
        )
    if now.initial:
        return now.value > before.value and _used(before) > 0 and _used(now) <= _RESET_SHARE * _used(before)
    full = max(before.initial, now.value)
    rise = now.value - before.value
    return rise > 0 and rise >= max(_RESET_SHARE * full, (1 - _RESET_SHARE) * (full - before.value))
