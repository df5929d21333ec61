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
_MOST_REMEMBERED = 10_000
_SAVE_EVERY_S = 60.0


class Counter(msgspec.Struct, frozen=True):
    value: float
    counts_down: bool = False
    initial: float = 0.0  # its value when the tool is new; 0 where that is not said


class CounterValue(msgspec.Struct, frozen=True):
    tool: str
    counters: dict[str, Counter]  # by what they count


class _Remembered(msgspec.Struct):
    version: int = 1
    lives: dict[str, CounterValue] = {}


class LifeCounters:
    """Remembers tools that are no longer listed: controls remove and re-add them all the time."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._lives = load_state(file, _Remembered).lives if file else {}
        self._reset_since_s: dict[str, float] = {}
        self._unsaved, self._saved_s = False, -_SAVE_EVERY_S

    @property
    def in_doubt(self) -> bool:
        """A reset has been seen, and waits to be seen again."""
        return bool(self._reset_since_s)

    def replaced(self, listed: Mapping[str, CounterValue], now_s: float) -> list[str]:
        """The tools that prove to be new. `listed` has all that the controller shows now, by its own ids."""
        self._hand_down(listed)
        reset = [
            key for key, life in listed.items() if key in self._lives and _is_reset(self._lives[key], life)
        ]
        self._reset_since_s = {key: self._reset_since_s.get(key, now_s) for key in reset}
        proven = [key for key in reset if now_s - self._reset_since_s[key] >= HOLD_S]
        if len(proven) >= _WHOLE_MAGAZINE and len(reset) == sum(map(self._was_used, listed)):
            log.warning("All life counters were reset at once. That is taken for lost data, not new tools.")
            proven, self._reset_since_s = [], {}
        for key in proven:
            del self._reset_since_s[key], self._lives[key]
        for key, life in listed.items():
            if key not in self._reset_since_s:
                self._remember(key, life)
        self._save(now_s, at_once=bool(proven))
        return [listed[key].tool for key in proven]

    def _hand_down(self, listed: Mapping[str, CounterValue]) -> None:
        """A new asset under the number of one that has gone is compared with that one."""
        gone = {life.tool: key for key, life in self._lives.items() if key not in listed}
        for key, life in listed.items():
            if life.tool and key not in self._lives and life.tool in gone:
                self._lives[key] = self._lives.pop(gone.pop(life.tool))

    def _was_used(self, key: str) -> bool:
        return key in self._lives and any(_used(each) > 0 for each in self._lives[key].counters.values())

    def _remember(self, key: str, life: CounterValue) -> None:
        before = self._lives.pop(key, CounterValue("", {}))
        counters = dict(before.counters)
        for name, counter in life.counters.items():
            if counter.counts_down and not counter.initial:  # then the most that it has shown stands in
                most = max(counter.value, counters[name].initial if name in counters else 0)
                counter = Counter(counter.value, True, most)
            counters[name] = counter
        self._lives[key] = CounterValue(life.tool, counters)
        self._unsaved |= self._lives[key] != before
        if len(self._lives) > _MOST_REMEMBERED:
            del self._lives[next(key for key in self._lives if key not in self._reset_since_s)]

    def _save(self, now_s: float, at_once: bool) -> None:
        if self._file and self._unsaved and (at_once or now_s - self._saved_s >= _SAVE_EVERY_S):
            save_state(self._file, _Remembered(lives=self._lives))
            self._unsaved, self._saved_s = False, now_s


def _used(counter: Counter) -> float:
    return counter.initial - counter.value if counter.counts_down else counter.value


def _is_reset(before: CounterValue, now: CounterValue) -> bool:
    shared = before.counters.keys() & now.counters.keys()
    return any(_went_back_to_new(before.counters[name], now.counters[name]) for name in shared)


def _went_back_to_new(before: Counter, now: Counter) -> bool:
    if before.counts_down != now.counts_down:
        return False
    if not now.counts_down:
        # `initial` is not the origin: some controls put the limit there.
        return 0 <= now.value < before.value and (
            now.value <= _RESET_SHARE * before.value or now.value == now.initial
        )
    if now.initial:
        return now.value > before.value and _used(before) > 0 and _used(now) <= _RESET_SHARE * _used(before)
    full = max(before.initial, now.value)
    rise = now.value - before.value
    return rise > 0 and rise >= max(_RESET_SHARE * full, (1 - _RESET_SHARE) * (full - before.value))
