"""A recording's windows, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from toolwear.files.recordings import limits
from toolwear.files.recordings.reading import stream_channels
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.signals.windows import SOUND_WINDOW_S, RecordingWindow, split_into_windows

BLOCK_S = SOUND_WINDOW_S


def stream_windows(
    path: Path,
    specs: Sequence[ChannelSpec],
    rate_hz: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
) -> Iterator[RecordingWindow]:
    return windows_of_blocks(stream_channels(path, specs, rate_hz, start_s, end_s, block_s=BLOCK_S))


def windows_of_blocks(blocks: Iterable[Sequence[Channel]]) -> Iterator[RecordingWindow]:
    return split_into_windows(blocks, limits.PART_BYTES)
