"""Reading the samples of a data set's row."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from toolwear.datasets.dataset import Dataset, DatasetRow, files_of
from toolwear.files.recordings import read_channels, stream_channels
from toolwear.files.recordings.windows import BLOCK_S, windows_of_blocks
from toolwear.signals.channels import Channel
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
