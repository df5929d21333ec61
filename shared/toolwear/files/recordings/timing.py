"""Finding the sample rate in a time column."""

import math
import re
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from toolwear.files.recordings.source import Timing
from toolwear.files.tables.numbers import PLAIN
from toolwear.files.tables.text import snake_case

_TIME = re.compile(
    r"(?:t|time|times|timestamp|time_stamp|date_?time|zeit|elapsed(?:_time)?|x_value)(?:_(\w+))?"
)
_COUNTERS = ("index", "sample", "sample_number", "row")
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
UNEVEN = Timing(why_none="Its times are not evenly spaced, so it has no sample rate")


def is_time(name: str) -> bool:
    match = _TIME.fullmatch(snake_case(name))
    return match is not None and match[1] in (None, *_SECONDS)


def is_axis(name: str) -> bool:
    return is_time(name) or snake_case(name) in _COUNTERS


def seconds_per_unit(name: str, unit: str = "") -> float | None:
    """From `Time [ms]`, or from a unit given apart."""
    return _SECONDS.get(snake_case(unit or name).rpartition("_")[2])


def has_pause(elapsed_s: float, rows: int, rate_hz: float) -> bool:
    """Whether these rows took longer than the first rows' rate allows. Times may be coarse."""
    return elapsed_s > 1.05 * rows / rate_hz + 1


def timing_of(times: NDArray[np.float64], unit_s: float | None) -> Timing:
    """The times must rise evenly, but may be rounded more coarsely than their step."""
    if len(times) < 2 or not np.isfinite(times).all() or times[-1] <= times[0]:
        return UNEVEN
    span = float(times[-1] - times[0])
    deviation = float(np.abs(times - np.linspace(times[0], times[-1], len(times))).max())
    if deviation > max(0.02 * span, 0.1 * span / (len(times) - 1)):
        return UNEVEN
    relative_error = 2 * deviation / span
    rate_hz = _roundest((len(times) - 1) / span / (unit_s or 1), relative_error)
    if unit_s is None and rate_hz <= 1:
        return Timing(why_none="Its time column has no unit, and does not look like seconds")
    return Timing(rate_hz, is_certain=unit_s is not None and relative_error < 1e-3)


def rate_of_step(step_s: str) -> float | None:
    """LabVIEW writes 1024 Hz as a step of 0.000977 s."""
    if not (PLAIN.fullmatch(step_s) and 1e-12 < float(step_s) < 1e12):
        return None
    step = Decimal(step_s)
    last_digit = 10.0 ** int(step.as_tuple().exponent)
    return _roundest(1 / float(step), min(last_digit / 2 / float(step), 0.01))


def _roundest(rate_hz: float, relative_error: float) -> float:
    """The likeliest setting of a converter within this relative error of the rate."""
    roundings = [float(f"{rate_hz:.{digits}g}") for digits in range(1, 12)]
    likeliest_first = (*roundings[:2], 2.0 ** round(math.log2(rate_hz)), *roundings[2:])
    return next(
        rate for rate in likeliest_first if abs(rate - rate_hz) <= max(relative_error, 1e-9) * rate_hz
    )
