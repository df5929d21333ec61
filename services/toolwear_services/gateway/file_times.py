"""Putting a file's time on the gateway's clock, although the computer's clock may have been set since."""

import math
import time
from pathlib import Path

import msgspec

from toolwear.core.clock import steady_s
from toolwear.messages.limits import EARLIEST_TIME
from toolwear_services.gateway import clocks
from toolwear_services.gateway.state import load_state, save_state

_KEPT_SETTINGS = 8
_YEAR_S = 365 * 86400
_SAVED_WITHIN_S = 10.0


def earliest_file_s(now_s: float) -> float:
    """A clock that has lost its time starts in 2000 or before. The gateway's own may be such a one."""
    return min(EARLIEST_TIME.replace(year=2001).timestamp(), now_s - _YEAR_S)


class _Setting(msgspec.Struct):
    """What the computer's clock showed at the steady clock's zero, and when that was seen to hold."""

    origin_s: float
    since_s: float
    until_s: float


class _Settings(msgspec.Struct):
    version: int = 1
    boot: str = ""
    settings: list[_Setting] = []


class FileTimes:
    """Remembers how the computer's clock has been set since the computer started."""

    def __init__(self, path: Path) -> None:
        self._path, self._saved_s = path, -math.inf
        stored = load_state(path, _Settings)
        self._settings = stored.settings if clocks.is_this_boot(stored.boot) else []

    def note(self) -> None:
        now_s = steady_s()
        origin_s, settings = time.time() - now_s, self._settings
        if not settings or abs(origin_s - settings[-1].origin_s) > clocks.SAME_WITHIN_S:
            settings[:] = [*settings[-_KEPT_SETTINGS:], _Setting(origin_s, now_s, now_s)]
            self._saved_s = -math.inf
        settings[-1].origin_s, settings[-1].until_s = origin_s, now_s
        if now_s - self._saved_s > _SAVED_WITHIN_S:
            save_state(self._path, _Settings(boot=clocks.boot(), settings=settings))
            self._saved_s = now_s

    def time_s(self, modified_s: float) -> float:
        """By the latest setting that can have given that time, or else by the present one."""
        self.note()
        settings, slack_s = self._settings, clocks.SAME_WITHIN_S
        earliest_s = [-math.inf, *(each.until_s for each in settings[:-1])]
        latest_s = [*(each.since_s for each in settings[1:]), settings[-1].until_s]
        possible = [
            setting
            for setting, first_s, last_s in zip(settings, earliest_s, latest_s, strict=True)
            if first_s - slack_s <= modified_s - setting.origin_s <= last_s + slack_s
        ]
        return modified_s + round(clocks.ORIGIN_S - (possible or settings)[-1].origin_s, 1)
