"""The gateway's own clock, and putting other clocks on it."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from toolwear.core.clock import steady_s

ORIGIN_S = time.time() - steady_s()
SAME_WITHIN_S = 5.0  # two settings of the computer's clock that are this near count as one
_PLAUSIBLE_DELAY_S = 1.0
_SKEW_MEMORY_S = 30.0


def now_s() -> float:
    """The computer's time when the gateway started, plus the time since. Setting the clock moves nothing."""
    return ORIGIN_S + steady_s()


def boot() -> str:
    """Tells whether two runs had the same steady clock. Only Linux says."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
    return ""


def is_this_boot(other: str) -> bool:
    return bool(other) and other == boot()


class RecentMinimum:
    """The minimum of recent values. Delays only add to a clock offset, so the least is the best estimate."""

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._rising: deque[tuple[float, float]] = deque()

    def add(self, time_s: float, value: float) -> float:
        while self._rising and self._rising[-1][1] >= value:
            self._rising.pop()
        self._rising.append((time_s, value))
        while self._rising[0][0] < time_s - self._memory_s:
            self._rising.popleft()
        return self._rising[0][1]


class Skew:
    """Corrects a device's time stamps, unless they arrive within a second of the time that they show."""

    def __init__(self) -> None:
        self._delay = RecentMinimum(_SKEW_MEMORY_S)

    def correction_s(self, stamp_s: float, arrived_s: float) -> float:
        delay_s = self._delay.add(arrived_s, arrived_s - stamp_s)
        return delay_s if delay_s < 0 or delay_s > _PLAUSIBLE_DELAY_S else 0.0
