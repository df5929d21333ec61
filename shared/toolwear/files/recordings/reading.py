"""Reading channels from a recording, whole or block by block."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits
from toolwear.files.recordings.formats import AUDIO_SUFFIXES, open_recording
from toolwear.files.recordings.matching import positions_of, rate_of
from toolwear.files.recordings.packing import format_suffix
from toolwear.files.recordings.source import Column, OpenRecording, Samples
from toolwear.files.recordings.timing import UNEVEN
from toolwear.files.recordings.units import converted, unit_named
from toolwear.signals.channels import Channel, ChannelSpec

_OVER_RANGE = 9.8e37  # instruments write infinity, or 9.9e37


def describe_recording(path: Path) -> list[Column]:
    """The columns in the order that positions count them."""
    with open_recording(path) as source:
        return [replace(column, rate_hz=column.rate_hz or column.timing.rate_hz) for column in source.columns]


def stated_units(path: Path, specs: Sequence[ChannelSpec]) -> dict[str, str | None]:
    """By channel, the known unit that the file has it in, or None."""
    if format_suffix(path) in AUDIO_SUFFIXES:  # they have none, and a compressed one is slow to open
        return dict.fromkeys(spec.name for spec in specs)
    with open_recording(path) as source:
        units = [source.columns[position].unit for position in positions_of(specs, source.columns)]
    return {spec.name: unit if unit_named(unit) else None for spec, unit in zip(specs, units, strict=True)}


def read_channels(
    path: Path,
    specs: Sequence[ChannelSpec],
    rate_hz: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
) -> list[Channel]:
    """A channel for each spec, in its unit. `rate_hz` is used where neither the file nor the spec has one."""
    (channels,) = stream_channels(path, specs, rate_hz, start_s, end_s, block_s=math.inf)
    return channels


def stream_channels(
    path: Path,
    specs: Sequence[ChannelSpec],
    rate_hz: float | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    *,
    block_s: float = 10.0,
) -> Generator[list[Channel], None, None]:
    """Consecutive blocks that join up to what `read_channels` gives. A channel that has ended is empty.

    Damage raises when the stream reaches it.
    """
    with open_recording(path) as source:
        positions = positions_of(specs, source.columns)
        buffers = _buffers(
            specs, positions, source, rate_hz, start_s or 0.0, math.inf if end_s is None else end_s
        )
        runs = source.blocks(positions)
        rate_is_from_times = not rate_hz and not all(spec.rate_hz for spec in specs)
        for number in count(1):
            until_s = number * block_s
            while not all(buffer.reaches(until_s) for buffer in buffers) and (run := next(runs, None)):
                if rate_is_from_times and source.has_paused():
                    raise ToolwearError(
                        f"{UNEVEN.why_none}. Set `rate_hz` to read its rows without the pauses."
                    )
                for buffer, samples in zip(buffers, run, strict=True):
                    buffer.add(samples)
                if sum(buffer.held_bytes for buffer in buffers) > limits.MAX_HELD_BYTES:
                    raise ToolwearError(
                        f"Over {limits.MAX_HELD_BYTES >> 20:,} MiB of samples would be in memory at once. "
                        "Use a part of it, with start_s and end_s."
                    )
            if not any(buffer.held_bytes for buffer in buffers):
                if number == 1:
                    raise ToolwearError(
                        "It holds no samples" + (f" from {start_s:g} s on." if start_s else ".")
                    )
                return
            yield [
                converted(buffer.take(until_s), source.columns[position].unit, spec.unit)
                for buffer, position, spec in zip(buffers, positions, specs, strict=True)
            ]


class _ChannelBuffer:
    """One channel's samples between the file and the caller."""

    def __init__(self, empty: Channel, start_s: float, end_s: float, skips_blanks: bool) -> None:
        self.rate_hz = empty.rate_hz
        self.to_skip = round(start_s * self.rate_hz)
        self.held_bytes = 0
        self._empty, self._skips_blanks = empty, skips_blanks
        self._wanted = self._samples_in(end_s) - self.to_skip
        self._runs: deque[Samples] = deque()
        self._added = self._taken = 0
        self._low, self._high = math.inf, -math.inf

    def reaches(self, time_s: float) -> bool:
        return self._added >= min(self._samples_in(time_s), self._wanted)

    def add(self, samples: Samples) -> None:
        if self._skips_blanks:
            samples = samples[~np.isnan(samples)]
        if samples.dtype.kind == "f" and len(samples):
            samples = self._within_range(samples)
        skipped = min(self.to_skip, len(samples))
        self.to_skip -= skipped
        samples = samples[skipped : skipped + self._wanted - self._added]
        dtype = np.dtype(np.uint8) if samples.dtype == bool else samples.dtype.newbyteorder("=")
        self._empty = replace(self._empty, samples=np.empty(0, dtype))
        if len(samples):
            self._runs.append(samples.astype(dtype, copy=False))
            self._added += len(samples)
            self.held_bytes += samples.nbytes

    def take(self, until_s: float) -> Channel:
        parts, goal = [self._empty.samples], min(self._samples_in(until_s), self._added)
        while self._taken < goal:
            run = self._runs.popleft()
            parts.append(run[: goal - self._taken])
            if len(parts[-1]) < len(run):
                self._runs.appendleft(run[len(parts[-1]) :])
            self._taken += len(parts[-1])
            self.held_bytes -= parts[-1].nbytes
        return replace(self._empty, samples=np.concatenate(parts))

    def _within_range(self, samples: Samples) -> Samples:
        """Sets a sample that was over the range to the extreme so far, as a converter that clips would."""
        low, high = float(samples.min()), float(samples.max())
        if max(-low, high) < _OVER_RANGE:
            self._low, self._high = min(self._low, low), max(self._high, high)
            return samples
        usual = samples[np.abs(samples) < _OVER_RANGE]
        self._low, self._high = float(usual.min(initial=self._low)), float(usual.max(initial=self._high))
        return samples.clip(self._low, self._high) if self._low <= self._high else samples

    def _samples_in(self, time_s: float) -> int:
        return round(min(time_s * self.rate_hz, 2.0**62))


def _buffers(
    specs: Sequence[ChannelSpec],
    positions: Sequence[int],
    source: OpenRecording,
    default_hz: float | None,
    start_s: float,
    end_s: float,
) -> list[_ChannelBuffer]:
    if not 0 <= start_s < end_s:
        raise ToolwearError(f"The part from {start_s:g} s to {end_s:g} s is empty, or starts before 0.")
    columns = [source.columns[position] for position in positions]
    rates_hz = [
        rate_of(spec, column, source, default_hz) for spec, column in zip(specs, columns, strict=True)
    ]
    rows_hz = max(columns[0].timing.rate_hz or 0, *rates_hz) if source.shares_rows else 0
    buffers = []
    for spec, column, rate_hz in zip(specs, columns, rates_hz, strict=True):
        empty = Channel(spec.name, spec.modality, rate_hz, np.empty(0, np.float32), spec.kind, column.scale)
        buffers.append(_ChannelBuffer(empty, start_s, end_s, skips_blanks=rate_hz < 0.99 * rows_hz))
    if source.seek and start_s:
        skipped = source.seek(min(buffer.to_skip for buffer in buffers))
        for buffer in buffers:
            buffer.to_skip -= skipped
    return buffers
