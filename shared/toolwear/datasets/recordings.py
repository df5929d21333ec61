"""Reading the samples of a data set's row."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.files.recordings import read_channels, stream_channels
from toolwear.files.recordings.windows import BLOCK_S, windows_of_blocks
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.signals.windows import RecordingWindow


def read_row_channels(dataset: Dataset, row: DatasetRow) -> list[Channel]:
    """The channels that the row has files for, in the data set's order."""
    files = files_of(dataset, row).items()
    recordings = (
        read_channels(path, specs, dataset.rate_hz, row.start_s, row.end_s) for path, specs in files
    )
    return _in_order(dataset, chain(*recordings))


def row_windows(dataset: Dataset, row: DatasetRow) -> Iterator[RecordingWindow]:
    """The windows of `read_row_channels`, in bounded memory."""
    return windows_of_blocks(stream_row(dataset, row))


def stream_row(dataset: Dataset, row: DatasetRow) -> Iterator[list[Channel]]:
    streams = [
        stream_channels(path, specs, dataset.rate_hz, row.start_s, row.end_s, block_s=BLOCK_S)
        for path, specs in files_of(dataset, row).items()
    ]
    for blocks in zip_longest(*streams, fillvalue=()):
        yield _in_order(dataset, chain(*blocks))


def _in_order(dataset: Dataset, channels: Iterable[Channel]) -> list[Channel]:
    named = {channel.name: channel for channel in channels}
    return [named[spec.name] for spec in dataset.channels if spec.name in named]


def files_of(dataset: Dataset, row: DatasetRow) -> dict[Path, list[ChannelSpec]]:
    """Each of the row's files, with the channels that it holds."""
    if row.file and not dataset.channels:
        raise ToolwearError(f"{dataset.folder}: dataset.toml names no [[channels]] to read from {row.file}.")
    elsewhere = {name.partition(".")[0] for name in row.values}
    files: dict[Path, list[ChannelSpec]] = {}
    for spec in dataset.channels:
        in_shared_file = spec.column is not None or spec.name not in elsewhere
        if file := row.channel_files.get(spec.name, row.file if in_shared_file else None):
            files.setdefault(dataset.folder / file.replace("\\", "/"), []).append(spec)
    return files
