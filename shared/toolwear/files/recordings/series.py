"""Files of separate series, such as TDMS and MATLAB's: which are times, and which signals they belong to."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from toolwear.files.recordings import timing
from toolwear.files.recordings.source import Column, Timing
from toolwear.files.recordings.stated import StatedRate
from toolwear.files.tables.text import snake_case

_TIMED_SAMPLES = 2**16


def timed_columns(
    columns: Sequence[Column], series: Sequence[Any], stated: StatedRate | None = None
) -> list[Column]:
    """A signal takes its rate from the times of its own length, and else from `stated`, the file's rate."""
    vectors = {
        at: found for at, pair in enumerate(zip(columns, series, strict=True)) if (found := _times_in(*pair))
    }
    signals = [at for at, column in enumerate(columns) if not (at in vectors or column.is_axis)]
    paired = {at: _vector_for(at, list(vectors), columns, series) for at in signals}
    # A stated rate may be that of the fastest signal alone. It then shows the unit of all the times.
    agreed = [fit for vector in vectors.values() if stated and (fit := timing.agreement(stated, *vector))]
    shown_s = agreed[0][1] if agreed else None
    if len({len(series[at]) for at in vectors}) > 1:
        shown_s = shown_s or 1.0  # so that one `rate_hz` for the whole file does not override several rates

    def timing_for(vector: int | None) -> Timing:
        if vector is None:
            return timing.timing_stated(stated) if stated else Timing()
        times, unit_s = vectors[vector]
        if stated and (timing.agreement(stated, times, unit_s) or not (agreed or None in paired.values())):
            return timing.timing_checked(stated, times, unit_s)
        found, whole = timing.timing_of(times, unit_s or shown_s), series[vector]
        elapsed_s = _elapsed(np.concatenate([whole[:1], whole[-1:]]))[-1] * (unit_s or shown_s or 1)
        return (
            timing.UNEVEN
            if found.rate_hz and timing.has_pause(elapsed_s, len(whole), found.rate_hz)
            else found
        )

    timings = {vector: timing_for(vector) for vector in set(paired.values())}
    return [
        replace(column, timing=timings[paired[at]]) if at in paired else replace(column, is_axis=True)
        for at, column in enumerate(columns)
    ]


def _times_in(column: Column, values: Any) -> tuple[timing.Times, float | None] | None:
    """The first times and their unit. A name like `run_time_2` is one of times only if its values rise."""
    name, is_clock = column.name.rpartition("/")[2], values.dtype.kind == "M"
    is_time = is_clock or timing.is_time(name, column.unit)
    if not is_time and set(snake_case(name).split("_")).isdisjoint(timing.TIME_WORDS):
        return None
    times = _elapsed(values[:_TIMED_SAMPLES])
    if is_time or (times[-1] > 0 and (np.diff(times) >= 0).all()):
        return times, 1.0 if is_clock else timing.seconds_per_unit(name, column.unit)
    return None


def _elapsed(values: Any) -> timing.Times:
    if values.dtype.kind == "M":
        return np.asarray((values - values[0]) / np.timedelta64(1, "s"))
    return np.asarray(values.astype(np.float64) - float(values[0]))


def _vector_for(at: int, vectors: list[int], columns: Sequence[Column], series: Sequence[Any]) -> int | None:
    """Among the times of the signal's length, those with the most similar name."""
    fitting = [other for other in vectors if abs(len(series[other]) - len(series[at])) <= 1]
    fitting.sort(key=lambda other: abs(other - at))
    name = columns[at].name[:100]
    return max(
        fitting[:8],
        key=lambda other: SequenceMatcher(None, name, columns[other].name[:100]).ratio(),
        default=None,
    )
