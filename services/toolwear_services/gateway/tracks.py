"""One channel's recent samples, timed by the gateway's clock."""

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import DRIFT, GAP
from toolwear.plant.sources import HELD_UP_TO_HZ
from toolwear.signals.channels import Channel
from toolwear_services.gateway.clocks import RecentMinimum

_LONGEST_DELAY_S = 1.0  # how long samples may come late before that counts as a gap
_JITTER_S = 0.3
_STAMP_JITTER_S = 0.05
_MOST_SLEW = 0.2
_DRIFT_SHARE = 0.002  # twenty times a poor crystal's error
_DRIFT_SLACK_S = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class TrackSlice:
    channel: Channel | None  # None where most of the samples are missing
    first_sample: int
    flags: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True, eq=False)
class _Chunk:
    start_s: float
    end_s: float
    first_sample: int
    samples: NDArray[Any]
    after_gap: bool

    def index_at(self, time_s: float) -> int:
        share = min(max((time_s - self.start_s) / (self.end_s - self.start_s), 0.0), 1.0)
        return round(share * len(self.samples))


class SampledTrack:
    """Times come from counting samples, and are slowly corrected by their arrival times or time stamps.

    Samples are never resampled or made up.
    """

    def __init__(self, channel: Channel) -> None:
        self.template = replace(channel, samples=channel.samples[:0].copy())
        self.end_s = -math.inf
        self._chunks: list[_Chunk] = []
        self._pending: list[tuple[NDArray[Any], float, float]] = []  # samples, offset, arrival
        self._received = self._placed = 0
        self._offset_s = math.nan  # the gateway's time less the counted time, at `end_s`
        self._last_offset_s = math.nan
        self._target = RecentMinimum(3.0)
        self._anchor = (0.0, 0.0)  # time and offset after the latest gap
        self._broken = False

    def add(self, samples: NDArray[Any], start_s: float, arrived_s: float, stamped: bool) -> None:
        offset_s = start_s - self._received / self.template.rate_hz
        self._received += len(samples)
        self._pending.append((samples, offset_s, arrived_s))
        jitter_s = _STAMP_JITTER_S if stamped else _JITTER_S
        expected_s = sorted((self._offset_s, self._last_offset_s))
        if expected_s[0] - jitter_s <= offset_s <= expected_s[1] + jitter_s:
            self._last_offset_s = offset_s
            self._place(self._target.add(arrived_s, offset_s))
        elif arrived_s - self._pending[0][2] >= _LONGEST_DELAY_S or (stamped and math.isnan(self._offset_s)):
            self.settle()

    def interrupt(self) -> None:
        """Marks a gap before the next samples."""
        self.settle()
        self._offset_s = self._last_offset_s = math.nan

    def settle(self) -> None:
        """Places the pending samples, which did not fit the expected time, after a gap."""
        if not self._pending:
            return
        offset_s = min(offset_s for _, offset_s, _ in self._pending)
        self._offset_s = self._last_offset_s = offset_s
        self._target = RecentMinimum(3.0)
        self._target.add(self._pending[-1][2], offset_s)
        self._anchor = (offset_s + self._placed / self.template.rate_hz, offset_s)
        self._broken = self._placed > 0
        while self._chunks and self._chunks[-1].start_s >= self._anchor[0]:
            self._chunks.pop()
        self._place(offset_s)

    def _place(self, target_s: float) -> None:
        for samples, _, _ in self._pending:
            start_s = self._offset_s + self._placed / self.template.rate_hz
            length_s = len(samples) / self.template.rate_hz
            slew_s = min(max(target_s - self._offset_s, -_MOST_SLEW * length_s), _MOST_SLEW * length_s)
            self.end_s = start_s + length_s + slew_s
            self._chunks.append(_Chunk(start_s, self.end_s, self._placed, samples, self._broken))
            self._offset_s += slew_s
            self._placed += len(samples)
            self._broken = False
        self._pending.clear()

    def between(self, start_s: float, end_s: float) -> TrackSlice:
        rate_hz = self.template.rate_hz
        wanted = max(round((end_s - start_s) * rate_hz), 1)
        # A window takes a whole number of samples, which may reach a moment past its end.
        latest_s = end_s + _STAMP_JITTER_S
        position = bisect_right(self._chunks, start_s, key=lambda chunk: chunk.end_s)
        parts: list[NDArray[Any]] = []
        first = count = 0
        broken, reached_s = False, start_s
        for chunk in self._chunks[position:]:
            if count >= wanted or chunk.start_s >= (end_s if chunk.after_gap else latest_s):
                break
            begin = chunk.index_at(start_s)
            first = first if parts else chunk.first_sample + begin
            broken |= chunk.start_s > start_s + 1 / rate_hz and (chunk.after_gap or not parts)
            parts.append(chunk.samples[begin : min(begin + wanted - count, chunk.index_at(latest_s))])
            count, reached_s = count + len(parts[-1]), chunk.end_s
        if count < wanted / 2:
            return TrackSlice(None, first, frozenset([GAP]))
        flags = {GAP: broken or (count < wanted and reached_s < end_s - _STAMP_JITTER_S), DRIFT: self._drifts}
        samples = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return TrackSlice(
            replace(self.template, samples=samples), first, frozenset(f for f in flags if flags[f])
        )

    def drop_before(self, before_s: float) -> None:
        del self._chunks[: bisect_right(self._chunks, before_s, key=lambda chunk: chunk.end_s)]

    @property
    def _drifts(self) -> bool:
        since_s, offset_s = self._anchor
        return abs(self._offset_s - offset_s) > _DRIFT_SLACK_S + _DRIFT_SHARE * (self.end_s - since_s)


class HeldTrack:
    """A slow value, which is held until the next one: devices report these only when they change."""

    end_s = math.inf

    def __init__(self, channel: Channel) -> None:
        self.template = replace(channel, samples=channel.samples[:0].copy())
        self._changes: deque[tuple[float, float]] = deque(maxlen=100_000)
        self._origin_s = math.nan

    def add(self, samples: NDArray[Any], start_s: float, arrived_s: float, stamped: bool) -> None:
        if not self._changes:
            self._origin_s = start_s
        for index, value in enumerate(samples.tolist()):
            time_s = start_s + index / self.template.rate_hz
            self._changes.append((max(time_s, self._changes[-1][0]) if self._changes else time_s, value))

    def interrupt(self) -> None:
        if self._changes:
            time_s = self._changes[-1][0] + 1 / self.template.rate_hz
            self._changes.append((time_s, math.nan))

    def settle(self) -> None:
        return

    def between(self, start_s: float, end_s: float) -> TrackSlice:
        count = max(round((end_s - start_s) * self.template.rate_hz), 1)
        changes = np.array([(-math.inf, math.nan), *self._changes])
        moments_s = start_s + (np.arange(count) + 0.5) * (end_s - start_s) / count
        values = changes[np.searchsorted(changes[:, 0], moments_s, side="right") - 1, 1]
        values = values[~np.isnan(values)].astype(np.float32)
        flags = frozenset([GAP] if len(values) < count else [])
        if len(values) < count / 2:
            return TrackSlice(None, 0, flags)
        first = max(round((start_s - self._origin_s) * self.template.rate_hz), 0)
        return TrackSlice(replace(self.template, samples=values), first, flags)

    def drop_before(self, before_s: float) -> None:
        while len(self._changes) > 1 and self._changes[1][0] <= before_s:
            self._changes.popleft()


Track = SampledTrack | HeldTrack


def is_held(channel: Channel) -> bool:
    return channel.kind == "level" and channel.rate_hz <= HELD_UP_TO_HZ


def track_for(channel: Channel) -> Track:
    return HeldTrack(channel) if is_held(channel) else SampledTrack(channel)
