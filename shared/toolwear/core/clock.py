"""What every part that meets a wrong clock shares."""

import sys
import time
from datetime import UTC, datetime, timedelta

EARLIEST_NOW = datetime(2026, 1, 1, tzinfo=UTC)  # toolwear did not exist before, so an earlier clock is wrong
LONGEST_LEAD = timedelta(seconds=90)  # what is dated further ahead than this was dated by a wrong clock
_UNITS_S = {"years": 365.25 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


def steady_s() -> float:
    """Seconds on a clock that nobody can set, and that runs on while the computer sleeps."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()


def lead_in_words(ahead_s: float) -> str:
    """Such as "5 minutes ahead" or "27 years behind"."""
    unit, unit_s = next((u for u in _UNITS_S.items() if abs(ahead_s) >= 1.9 * u[1]), ("seconds", 1))
    return f"{abs(ahead_s) / unit_s:.0f} {unit} {'ahead' if ahead_s > 0 else 'behind'}"
