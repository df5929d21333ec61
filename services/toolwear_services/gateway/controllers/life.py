"""Telling a reset of a tool's life counter, which means a new tool, from everything else that counters do."""

import logging
from collections.abc import Mapping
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


class ToolCounters(msgspec.Struct, frozen=True):
    tool: str
    counters: dict[str, LifeCounter]  # by what they count


class _SavedCounters(msgspec.Struct):
    version: int = 1
    lives: dict[str, ToolCounters] = {}


class LifeCounters:
    """Remembers tools that are no longer listed: controllers remove and re-add them all the time."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._known = load_state(file, _SavedCounters).lives if file else {}
        self._reset_since_s: dict[str, float] = {}
        self._unsaved, self._saved_s = False, -_SAVE_EVERY_S

    @property
    def has_unconfirmed_reset(self) -> bool:
        """A reset counts only once it has lasted for HOLD_S."""
        return bool(self._reset_since_s)

    def replaced(self, listed: Mapping[str, ToolCounters], now_s: float) -> list[str]:
        """The tools confirmed as new. `listed` has all that the controller shows now, by its own ids."""
        self._match_new_assets(listed)
        reset = [
            key
            for key, current in listed.items()
            if key in self._known and _is_reset(self._known[key], current)
        ]
        self._reset_since_s = {key: self._reset_since_s.get(key, now_s) for key in reset}
        confirmed = [key for key in reset if now_s - self._reset_since_s[key] >= HOLD_S]
        if len(confirmed) >= _WHOLE_MAGAZINE and len(reset) == sum(map(self._was_used, listed)):
            log.warning(
                "All life counters were reset at once. This looks like lost data, so no tool counts as new."
            )
            confirmed, self._reset_since_s = [], {}
        for key in confirmed:
            del self._reset_since_s[key], self._known[key]
        for key, current in listed.items():
            if key not in self._reset_since_s:
                self._remember(key, current)
        self._save(now_s, at_once=bool(confirmed))
        return [listed[key].tool for key in confirmed]

    def _match_new_assets(self, listed: Mapping[str, ToolCounters]) -> None:
        """A new asset under the number of one that has gone is compared with that one."""
        gone = {current.tool: key for key, current in self._known.items() if key not in listed}
        for key, current in listed.items():
            if current.tool and key not in self._known and current.tool in gone:
                self._known[key] = self._known.pop(gone.pop(current.tool))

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
        self._unsaved |= self._known[key] != before
        if len(self._known) > _MOST_TOOLS:
            del self._known[next(key for key in self._known if key not in self._reset_since_s)]

    def _save(self, now_s: float, at_once: bool) -> None:
        if self._file and self._unsaved and (at_once or now_s - self._saved_s >= _SAVE_EVERY_S):
            save_state(self._file, _SavedCounters(lives=self._known))
            self._unsaved, self._saved_s = False, now_s


def _used(counter: LifeCounter) -> float:
    return counter.initial - counter.value if counter.counts_down else counter.value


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
