"""Splitting a finished recording into windows, in the same way for training, `predict` and `replay`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolwear.core.vocabulary import STREAMS, Stream, stream_of
from toolwear.signals.channels import Channel
from toolwear.signals.trimming import cutting_span_s

SOUND_WINDOW_S = 10.0


@dataclass(frozen=True, slots=True)
class RecordingWindow:
    """One stream's channels over one window of a recording."""

    stream: Stream
    start_s: float
    duration_s: float
    channels: tuple[Channel, ...]
    cutting_share: float = 1.0


def window_s(stream: Stream, fastest_rate_hz: float) -> float:
    """A full window's length. Slow sensors get longer ones, so that each sub-frame has enough samples."""
    return SOUND_WINDOW_S if stream == "sound" else min(max(2500 / fastest_rate_hz, 1.0), 10.0)


def split_into_windows(recording: Sequence[Channel]) -> Iterator[RecordingWindow]:
    """Each stream's windows in time order. A recording shorter than a window gives one short window.

    Sensors are trimmed to the cutting part. Sound is not, because idling is one of its classes.
    """
    for stream in STREAMS:
        channels = [channel for channel in recording if stream_of(channel.modality) == stream]
        if not channels:
            continue
        length_s = window_s(stream, max(channel.rate_hz for channel in channels))
        first_s, last_s = 0.0, max(channel.duration_s for channel in channels)
        if stream == "sensors":
            first_s, last_s = cutting_span_s(channels)
        for index in range(max(1, int((last_s - first_s) / length_s + 0.8))):
            start_s = first_s + index * length_s
            end_s = min(start_s + length_s, last_s)
            parts = tuple(channel.between(start_s, end_s) for channel in channels)
            yield RecordingWindow(stream, start_s, end_s - start_s, parts)
