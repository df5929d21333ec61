"""Finding the sample rate in a time column, and checking a stated rate against it."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings.source import Timing
from toolwear.files.recordings.stated import TOLERANCE, StatedRate
from toolwear.files.recordings.units import size_of, unit_named
from toolwear.files.tables.text import snake_case

Times = NDArray[np.float64]

TIME_WORDS = ("time", "times", "timestamp", "zeit", "temps", "tempo", "tiempo", "czas", "čas", "時間", "时间")
_TIME = re.compile(rf"(?:t|time_stamp|date_?time|elapsed(?:_time)?|x_value|{'|'.join(TIME_WORDS)})(?:_(.+))?")
_COUNTERS = ("index", "sample", "sample_number", "row", "sequence")
_USUAL_UNITS_S = (1.0, 1e-3, 1e-6, 1e-9, 60.0, 86_400.0)
UNEVEN = Timing(why_none="Its times are not evenly spaced, so it has no sample rate")


def is_time(name: str, unit: str = "") -> bool:
    """`Time`, `time_ms`, or a longer name that opens like those and has a unit of time."""
    match = _TIME.fullmatch(snake_case(name))
    if match is None or unit_named(unit):  # `T` in °C is no time
        return bool(match and size_of(unit, "time"))
    return match[1] is None or bool(size_of(match[1], "time"))


def is_axis(name: str, unit: str = "") -> bool:
    return is_time(name, unit) or snake_case(name) in _COUNTERS or snake_case(unit) == "sequence"


def seconds_per_unit(name: str, unit: str = "") -> float | None:
    """From `time_ms`, or from a unit given apart."""
    return size_of(unit or snake_case(name).rpartition("_")[2], "time")


def has_pause(elapsed_s: float, rows: int, rate_hz: float) -> bool:
    """Whether these rows took longer than the first rows' rate allows. Times may be coarse."""
    return elapsed_s > 1.05 * rows / rate_hz + 1


def timing_of(times: Times, unit_s: float | None) -> Timing:
    """The times must rise evenly, but may be rounded more coarsely than their step."""
    if not np.isfinite(times).all():
        return Timing(why_none="Not all its times are plain numbers, so it has no sample rate")
    if len(times) < 2 or times[-1] <= times[0]:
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


def timing_stated(stated: StatedRate) -> Timing:
    """LabVIEW writes 1024 Hz as a step of 0.000977 s."""
    if stated.is_ambiguous:
        return Timing(why_none="Its stated rate could mean {:g} Hz or {:g} Hz".format(*stated.readings_hz))
    return Timing(_roundest(stated.readings_hz[0], min(stated.rounding, TOLERANCE)))


def timing_checked(stated: StatedRate, times: Times, unit_s: float | None) -> Timing:
    """The stated rate, in the reading that the times bear out. Raises where they contradict it."""
    if not (agreed := agreement(stated, times, unit_s)):
        steps = _usual_steps(times)
        # Without a unit, they may be row numbers, or no times at all.
        if not steps.any() or (unit_s is None and ((steps == 1).all() or not timing_of(times, 1).rate_hz)):
            return timing_stated(stated)
        raise ToolwearError(
            f"It states a sample rate of {stated.readings_hz[0]:,.7g} Hz, but its times give "
            f"{1 / steps.mean() / (unit_s or 1):,.7g} Hz. Export it again, or delete the one that is wrong."
        )
    rate_hz, unit_s = agreed
    measured = timing_of(times, unit_s)
    if stated.rounding and measured.rate_hz and measured.is_certain:  # finer than a rounded step
        return measured
    return timing_stated(StatedRate((rate_hz,), rounding=stated.rounding))


def agreement(stated: StatedRate, times: Times, unit_s: float | None) -> tuple[float, float] | None:
    """The reading of the rate, and the unit of the times, under which both say the same."""
    steps = _usual_steps(times)
    for unit in ((unit_s,) if unit_s else _USUAL_UNITS_S) if steps.any() else ():
        for rate_hz in stated.readings_hz:
            expected = len(steps) / rate_hz / unit
            if abs(steps.sum() - expected) <= np.ptp(steps) + (TOLERANCE + stated.rounding) * expected:
                return rate_hz, unit
    return None


def _usual_steps(times: Times) -> Times:
    """Without pauses and restarts, which say nothing about the rate."""
    steps = np.diff(times[np.isfinite(times)])
    rising = np.sort(steps[steps > 0])
    return steps[(steps >= 0) & (steps <= 3 * rising[len(rising) // 2])] if len(rising) else rising


def _roundest(rate_hz: float, relative_error: float) -> float:
    """The likeliest setting of a converter within this relative error of the rate."""
    roundings = [float(f"{rate_hz:.{digits}g}") for digits in range(1, 12)]
    likeliest_first = (*roundings[:2], 2.0 ** round(math.log2(rate_hz)), *roundings[2:])
    return next(
        rate for rate in likeliest_first if abs(rate - rate_hz) <= max(relative_error, 1e-9) * rate_hz
    )
