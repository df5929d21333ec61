"""A data set's features, extracted once. The networks' inputs stay on disk, so a set may exceed memory."""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.core.prefetching import prefetched
from toolwear.core.progress import progress_bar
from toolwear.core.vocabulary import Stream
from toolwear.datasets.dataset import Dataset
from toolwear.datasets.recordings import row_windows
from toolwear.features.extract import extract_at
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow, read_row

_ALIGNMENT_BYTES = 16


def rows_of(dataset: Dataset, progress: bool = True) -> list[FeatureRow]:
    """Every row in order. The frames are read-only views of a temporary file, deleted with them."""
    rows, places, unreadable = [], [], 0
    read = partial(read_row, dataset, extract=partial(extract_at, waveform_rates_hz(dataset)))
    try:
        with (
            tempfile.TemporaryFile() as file,
            progress_bar("features", len(dataset.rows), progress) as advance,
        ):
            for row in prefetched(read, dataset.rows):
                rows.append(row)
                for frames in (window.frames for window in row.features):
                    for name in list(frames):
                        array = frames.pop(name)
                        places.append((frames, name, array.shape, array.dtype, file.tell()))
                        file.write(array.tobytes() + bytes(-array.nbytes % _ALIGNMENT_BYTES))
                unreadable += bool(row.problem)
                advance(f"{unreadable} unreadable" if unreadable else "")
            file.flush()
            stored = np.memmap(file, mode="r") if file.tell() else b""
    except OSError as error:
        remedy = "Set TMPDIR to a folder with more room."
        raise ToolwearError(f"Cannot keep features in {tempfile.gettempdir()}: {error}. {remedy}") from error
    for frames, name, shape, dtype, offset in places:
        frames[name] = np.ndarray(shape, dtype, stored, offset)
    return rows


def waveform_rates_hz(dataset: Dataset) -> dict[str, float]:
    """Of the sensors in the first readable recording. The other recordings are resampled to them."""
    if any(one.modality != "sound" and one.kind == "waveform" for one in dataset.channels):
        for row in dataset.rows:
            with suppress(ToolwearError):
                for recorded in row_windows(dataset, row):
                    if recorded.stream == "sensors":
                        return {one.name: one.rate_hz for one in recorded.channels if one.kind == "waveform"}
    return {}


def windows_of(row: FeatureRow, stream: Stream) -> list[Features]:
    """The windows that have inputs for a network."""
    return [window for window in row.features if window.stream == stream and window.frames]


def tools_of(rows: Iterable[FeatureRow]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(row.tool for row in rows))
