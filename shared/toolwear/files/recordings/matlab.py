"""MATLAB files up to version 7.2."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from toolwear.files.recordings import limits
from toolwear.files.recordings.matlab_structure import checked_and_unpacked
from toolwear.files.recordings.packing import open_seekable
from toolwear.files.recordings.series import timed_columns
from toolwear.files.recordings.source import Blocks, Column, OpenRecording, Samples
from toolwear.files.recordings.stated import StatedRate, combined, rates_stated
from toolwear.files.recordings.timing import is_axis, timing_stated


def load_variables(path: Path) -> dict[str, Any]:
    """Structs come as dicts, and arrays of them as lists."""
    with open_seekable(path, (b"",)) as file:
        variables = loadmat(checked_and_unpacked(file), simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    arrays = dict(islice(_arrays_in(load_variables(path), ""), 4 * limits.MAX_COLUMNS))
    series = {name: array for name, array in arrays.items() if array.size > 1}
    stated: dict[str, list[StatedRate]] = {}
    for name, array in arrays.items():
        struct, _, field = name.rpartition("/")
        if array.size == 1 and (rates := rates_stated(f"{field}={array.item():.12e}")):
            stated.setdefault(struct, []).extend(rates)
    samples = list(series.values())

    def blocks(positions: Sequence[int]) -> Blocks:
        yield [samples[position] for position in positions]

    def struct_rate_hz(name: str) -> float | None:
        structs = [struct for struct in stated if name.startswith(f"{struct}/") or not struct]
        return timing_stated(combined(stated[max(structs, key=len)])).rate_hz if structs else None

    # Where the rates differ, each struct has its own.
    shared = combined(list(chain(*stated.values()))) if stated else None
    differ = shared and shared.is_ambiguous
    columns = [
        Column(name, struct_rate_hz(name) if differ else None, is_axis=is_axis(name)) for name in series
    ]
    yield OpenRecording(timed_columns(columns, samples, shared), blocks)


def _arrays_in(value: Any, name: str) -> Iterator[tuple[str, Samples]]:
    """Named like `run/force`; the entries of a list and the columns of a matrix like `run/2`."""
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from _arrays_in(entry, f"{name}/{key}".lstrip("/"))
        return
    array = np.empty(0, object) if isinstance(value, list) else np.asarray(value)
    if array.dtype.kind in "biuf" and array.ndim < 2:
        yield name, array.reshape(-1)
    elif isinstance(value, list) or (array.dtype.kind in "biufO" and array.ndim in (1, 2)):
        entries = value.T if array.ndim == 2 and array.shape[0] >= array.shape[1] else value
        for number, entry in enumerate(entries, 1):
            yield from _arrays_in(entry, f"{name}/{number}")
