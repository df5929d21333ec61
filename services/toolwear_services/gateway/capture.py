"""One machine's samples and reports, turned into windows and events. It has no thread and reads no clock."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from toolwear.core.vocabulary import Context
from toolwear.messages.builder import MessageBuilder
from toolwear.messages.records import Message
from toolwear.plant.machines import GatewaySettings, Machine
from toolwear_services.gateway.cutting import LOOKAHEAD_TICKS, TICKS_PER_S, CuttingJudge, Quiet, level_db
from toolwear_services.gateway.history import CaptureHistory
from toolwear_services.gateway.inputs import Block, ControllerReport
from toolwear_services.gateway.operations import Catalogue, Usual, recognise
from toolwear_services.gateway.timeline import ControllerTimeline
from toolwear_services.gateway.tracks import HeldTrack
from toolwear_services.gateway.windowing import Windowers, at_speed

_LONGEST_PAUSE_TICKS = 10 * TICKS_PER_S  # inside a stretch
_REPORTED_CONDITIONS = ("depth_mm", "teeth", "diameter_mm", "material", "coolant")


class MachineProfile(msgspec.Struct):
    """What a gateway has found out about a machine."""

    version: int = 1
    quiet: dict[str, Quiet] = {}  # by channel
    operations: Catalogue = {}


@dataclass(slots=True)
class _Stretch:
    reported: Context
    end_tick: int = 0
    cutting_ticks: int = 0
    speed: Usual = field(default_factory=Usual.speed)
    feed: Usual = field(default_factory=Usual.feed)


class Capture:
    def __init__(
        self,
        machine: Machine,
        settings: GatewaySettings,
        start_s: float,
        learnt: MachineProfile | None = None,
        book: MessageBuilder | None = None,
        cutting_in_doubt: bool = False,
    ) -> None:
        """`cutting_in_doubt` is the verdict where nothing tells whether the tool cuts."""
        self.book = book or MessageBuilder(machine.name, machine.is_simulated)
        self.learnt = learnt or MachineProfile()
        self.doubt_s = 0.0  # for how long nothing has told whether the tool cuts
        self._machine, self._settings, self._cutting_in_doubt = machine, settings, cutting_in_doubt
        self._tick = self._heard_tick = self._heartbeat_tick = math.floor(start_s * TICKS_PER_S)
        self.history = CaptureHistory(self.book.capture_id, self._tick)
        self._timeline = ControllerTimeline()
        self._judge = CuttingJudge(machine.cutting, self.learnt.quiet)
        self._windowers = Windowers()
        self._tracks = self._windowers.tracks
        self._stretch: _Stretch | None = None
        self._reported = self._context_reported()
        self._announced: tuple[object, ...] = ()
        self._messages: list[Message] = []

    def report(self, report: ControllerReport) -> None:
        self._timeline.add(self._time_s if report.time_s is None else report.time_s, report)

    def lose_controller(self, time_s: float) -> None:
        self._timeline.add(time_s, None)

    def add(self, block: Block, arrived_s: float | None = None) -> None:
        """A block without a time of its own needs `arrived_s`."""
        self._windowers.add(block, arrived_s)

    def interrupt(self, channels: Iterable[str]) -> None:
        """Their source has failed or ended."""
        for name in channels:
            self._tracks[name].interrupt()

    def sampled_until_s(self, channels: Iterable[str]) -> float:
        return min((self._tracks[name].end_s for name in channels), default=-math.inf)

    @property
    def holds_values(self) -> bool:
        return any(isinstance(track, HeldTrack) for track in self._tracks.values())

    def advance(self, until_s: float) -> list[Message]:
        """All inputs up to `until_s` have been given."""
        self._run_to(math.floor(until_s * TICKS_PER_S + 1e-3) - LOOKAHEAD_TICKS)
        messages, self._messages = self._messages, []
        return messages

    def close(self, until_s: float | None = None) -> list[Message]:
        """Judges what is left, and ends the open windows and stretch."""
        for track in self._tracks.values():
            track.settle()
        if until_s is None:
            self._run_to(self._tick + LOOKAHEAD_TICKS)
        else:
            self._run_to(math.floor(until_s * TICKS_PER_S + 1e-3))
        self._end_stretch()
        self._messages.append(self.book.event("heartbeat", self._time_s, self._context_now()))
        return self.advance(self._time_s)

    @property
    def _time_s(self) -> float:
        return self._tick / TICKS_PER_S

    def _run_to(self, end_tick: int) -> None:
        while self._tick < end_tick:
            if self._timeline.next_change_s <= self._time_s + 0.5 / TICKS_PER_S or not self._announced:
                self._follow_controller()
            if self._tick >= self._heartbeat_tick:
                self._messages.append(self.book.event("heartbeat", self._time_s, self._context_now()))
                self._heartbeat_tick = self._tick + round(self._settings.heartbeat_s * TICKS_PER_S)
            self._step(self._is_cutting())
            self._tick += 1
        self._windowers.forget(self._tick)

    def _follow_controller(self) -> None:
        book, timeline = self.book, self._timeline
        replaced = timeline.move_to(self._time_s + 0.5 / TICKS_PER_S)
        self._reported = reported = self._context_reported()
        if self._stretch and (self._stretch.reported != reported or reported.tool in replaced):
            self._end_stretch()
        book.execution = timeline.values.get("execution") or "unknown"
        book.part_count = timeline.values.get("part_count")
        for tool in replaced:
            context = reported if tool == reported.tool else Context(tool)
            self._messages.append(book.event("replacement", self._time_s, context))
        state = (reported.tool, reported.program, book.execution, book.part_count)
        # A replacement in the magazine must not be left as the last word on what is in the spindle.
        if state != self._announced or replaced:
            self._announced = state
            self._messages.append(book.event("state", self._time_s, self._context_now()))

    def _is_cutting(self) -> bool:
        while self._heard_tick <= self._tick + LOOKAHEAD_TICKS:
            self._hear(self._heard_tick / TICKS_PER_S)
            self._heard_tick += 1
        verdict = self._judge.verdict(self._timeline.values, self._reported.tool)
        self.doubt_s = self.doubt_s + 1 / TICKS_PER_S if verdict is None else 0.0
        return self._cutting_in_doubt if verdict is None else verdict

    def _hear(self, time_s: float) -> None:
        for track in self._tracks.values():
            if self._judge.listens_to(track.form):
                heard = track.between(time_s, time_s + 1 / TICKS_PER_S).channel
                self._judge.hear(track.form, None if heard is None else level_db(heard))

    def _step(self, cutting: bool) -> None:
        tick, values = self._tick, self._timeline.values
        rpm, feed = values.get("spindle_rpm"), values.get("feed_mm_min")
        if cutting:
            self._cut(rpm, feed)
        context = at_speed(self._reported, rpm, feed) if cutting else self._reported
        self.history.note(None if self.doubt_s else cutting, self.book.stretch, context)
        if (stretch := self._stretch) is None:
            return
        self._messages += self._windowers.step(tick, cutting, rpm, feed, self.book, self._context_now)
        if (
            stretch.cutting_ticks >= self._settings.segment_s * TICKS_PER_S
            or tick - stretch.end_tick >= _LONGEST_PAUSE_TICKS
        ):
            self._end_stretch()

    def _cut(self, rpm: float | None, feed: float | None) -> None:
        stretch = self._stretch
        if stretch and not stretch.reported.operation and (stretch.speed.changed or stretch.feed.changed):
            self._end_stretch()
        if (stretch := self._stretch) is None:
            stretch = self._stretch = _Stretch(self._reported)
            self.book.begin(self._time_s, self._reported)
        stretch.end_tick = self._tick + 1
        stretch.cutting_ticks += 1
        stretch.speed.add(rpm)
        stretch.feed.add(feed)
        self.book.cut(1 / TICKS_PER_S)

    def _end_stretch(self) -> None:
        if self._stretch is None:
            return
        self.book.context = context = self._context_now(learn=True)
        self._messages += self._windowers.close(self.book, context)
        # Dated now, not at its last cut, so that no clock runs backwards past a heartbeat.
        self._messages.append(self.book.end(max(self._tick, self._stretch.end_tick) / TICKS_PER_S))
        self._stretch = None

    def _context_now(self, learn: bool = False) -> Context:
        if (stretch := self._stretch) is None:
            return self._reported
        context, rpm, feed = stretch.reported, stretch.speed.value, stretch.feed.value
        operation = context.operation or recognise(self.learnt.operations, context.program, rpm, feed, learn)
        return at_speed(msgspec.structs.replace(context, operation=operation), rpm, feed)

    def _context_reported(self) -> Context:
        values, tool = self._timeline.values, self._timeline.tool or self._machine.tool or ""
        known = {name: value for name in _REPORTED_CONDITIONS if (value := values.get(name))}
        conditions = msgspec.structs.replace(self._machine.conditions_of(tool), **known)
        return Context(tool, values.get("program") or "", values.get("operation") or "", conditions)
