"""Dividing a stream's tracks into windows while the tool cuts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from toolwear.core.vocabulary import STREAMS, Context, Stream, stream_of
from toolwear.messages.builder import MessageBuilder
from toolwear.messages.records import Window
from toolwear.signals.windows import window_s
from toolwear_services.gateway.cutting import TICKS_PER_S
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.tracks import Track, track_for

BRIDGED_TICKS = TICKS_PER_S  # a retract of up to a second stays inside its window


@dataclass(slots=True)
class WindowSpan:
    """The ticks of one window, with sums over those in which the tool cut."""

    first: int
    end: int = 0
    cutting_ticks: int = 0
    spindle_rpm_sum: float = 0.0
    feed_mm_min_sum: float = 0.0


class _Windower:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.tracks: dict[str, Track] = {}
        self.open: WindowSpan | None = None
        self._length_ticks = 1

    def step(
        self, tick: int, cutting: bool, spindle_rpm: float | None, feed_mm_min: float | None
    ) -> WindowSpan | None:
        """The span that this tick completes, if any."""
        if cutting and self.tracks:
            if self.open is None:
                fastest_hz = max(track.template.rate_hz for track in self.tracks.values())
                self.open, self._length_ticks = (
                    WindowSpan(tick),
                    round(window_s(self.stream, fastest_hz) * TICKS_PER_S),
                )
            self.open.end = tick + 1
            self.open.cutting_ticks += 1
            self.open.spindle_rpm_sum += spindle_rpm or float("nan")
            self.open.feed_mm_min_sum += feed_mm_min or float("nan")
        span = self.open
        if span and (tick + 1 - span.first >= self._length_ticks or tick + 1 - span.end > BRIDGED_TICKS):
            return self.close()
        return None

    def close(self) -> WindowSpan | None:
        """The open span, unless it holds too little cutting for an inference."""
        span, self.open = self.open, None
        return span if span and span.cutting_ticks >= min(TICKS_PER_S, self._length_ticks / 2) else None

    def windows(self, span: WindowSpan, builder: MessageBuilder, context: Context) -> Sequence[Window]:
        """One window, or none where no channel has samples for the span."""
        start_s, ticks = span.first / TICKS_PER_S, span.end - span.first
        slices = [track.between(start_s, span.end / TICKS_PER_S) for track in self.tracks.values()]
        present = [(part.channel, part.first_sample) for part in slices if part.channel is not None]
        if not present:
            return ()
        header = builder.header(
            self.stream,
            start_s,
            ticks / TICKS_PER_S,
            first_sample=max(present, key=lambda each: each[0].rate_hz)[1],
            context=at_speed(
                context, span.spindle_rpm_sum / span.cutting_ticks, span.feed_mm_min_sum / span.cutting_ticks
            ),
            cutting_share=span.cutting_ticks / ticks,
            flags=tuple(sorted({flag for part in slices for flag in part.flags})),
        )
        return (Window(header, tuple(channel for channel, _ in present)),)


class Windowers:
    """Every channel's track, and a windower for each stream."""

    def __init__(self) -> None:
        self.tracks: dict[str, Track] = {}
        self._streams = {stream: _Windower(stream) for stream in STREAMS}

    def add(self, block: Block, arrived_s: float | None = None) -> None:
        """A block without a time of its own needs `arrived_s`."""
        for channel in block.channels:
            if not len(channel.samples):
                continue
            track = self.tracks.get(channel.name)
            if track is None or (track.template.rate_hz, track.template.scale) != (
                channel.rate_hz,
                channel.scale,
            ):
                track = self.tracks[channel.name] = track_for(channel)
                self._streams[stream_of(channel.modality)].tracks[channel.name] = track
            if block.gap:
                track.interrupt()
            if block.time_s is not None:
                end_s = block.time_s + channel.duration_s
                track.add(channel.samples, block.time_s, arrived_s or end_s, stamped=True)
            elif arrived_s is not None:
                age_s = (len(channel.samples) - 1) / channel.rate_hz
                track.add(channel.samples, arrived_s - age_s, arrived_s, stamped=False)

    def step(
        self,
        tick: int,
        cutting: bool,
        spindle_rpm: float | None,
        feed_mm_min: float | None,
        builder: MessageBuilder,
        context: Callable[[], Context],
    ) -> Iterator[Window]:
        """The windows that this tick completes."""
        for windower in self._streams.values():
            if span := windower.step(tick, cutting, spindle_rpm, feed_mm_min):
                yield from windower.windows(span, builder, context())

    def close(self, builder: MessageBuilder, context: Context) -> Iterator[Window]:
        for windower in self._streams.values():
            if span := windower.close():
                yield from windower.windows(span, builder, context)

    def drop_before(self, tick: int) -> None:
        """Drops the samples that no window from this tick on can need."""
        for windower in self._streams.values():
            for track in windower.tracks.values():
                track.drop_before((windower.open.first if windower.open else tick) / TICKS_PER_S)


def at_speed(context: Context, spindle_rpm: float | None, feed_mm_min: float | None) -> Context:
    """With the actual speed and feed, where they are known, in place of the plant file's."""
    conditions = context.conditions
    if spindle_rpm and spindle_rpm > 0:
        conditions = msgspec.structs.replace(conditions, spindle_rpm=spindle_rpm)
    if feed_mm_min and feed_mm_min > 0 and conditions.spindle_rpm:
        conditions = msgspec.structs.replace(conditions, feed_mm_rev=feed_mm_min / conditions.spindle_rpm)
    return msgspec.structs.replace(context, conditions=conditions)
