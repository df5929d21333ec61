"""A recording's windows, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from toolwear.files.recordings import limits
from toolwear.files.recordings.reading import stream_channels
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.signals.windows import SOUND_WINDOW_S, RecordingWindow, split_into_windows, window_s

BLOCK_S = SOUND_WINDOW_S
_SHORTEST_SHARE = 0.2


def stream_windows(
    path: Path,
    specs: Sequence[ChannelSpec],
    rate_hz: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
) -> Iterator[RecordingWindow]:
    return windows_of_blocks(stream_channels(path, specs, rate_hz, start_s, end_s, block_s=BLOCK_S))


def windows_of_blocks(blocks: Iterable[Sequence[Channel]]) -> Iterator[RecordingWindow]:
    """What `split_into_windows` gives for blocks of BLOCK_S joined up.

    Sensors are trimmed to the cutting part. A recording over PART_BYTES is trimmed part by part.
    """
    for offset_s, part in _parts(blocks):
        for window in split_into_windows(part):
            full_s = window_s(window.stream, max(channel.rate_hz for channel in window.channels))
            if not offset_s or window.duration_s >= _SHORTEST_SHARE * full_s:
                yield replace(window, start_s=offset_s + window.start_s)


def _parts(blocks: Iterable[Sequence[Channel]]) -> Iterator[tuple[float, list[Channel]]]:
    held: dict[str, list[Channel]] = {}
    held_bytes, offset_s = 0, 0.0
    for number, block in enumerate(blocks, 1):
        for channel in block:
            held.setdefault(channel.name, []).append(channel)
            held_bytes += channel.samples.nbytes
        if held_bytes >= limits.PART_BYTES or all(runs[0].modality == "sound" for runs in held.values()):
            yield offset_s, _joined(held)
            held_bytes, offset_s = 0, number * BLOCK_S
    if held:
        yield offset_s, _joined(held)


def _joined(held: dict[str, list[Channel]]) -> list[Channel]:
    """Empties `held` channel by channel, so that the samples are not in memory twice."""
    runs = (held.pop(name) for name in list(held))
    return [replace(run[0], samples=np.concatenate([channel.samples for channel in run])) for run in runs]
