"""Turning the finished recordings of a watched folder into messages."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from threading import Event

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import Context
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.records import MachineEvent, Message, Window
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.plant.sources import FolderSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway import clocks
from toolwear_services.gateway.capture import Capture, MachineProfile
from toolwear_services.gateway.cutting import TICKS_PER_S, CuttingDetector, LevelHistory, adopt_floors
from toolwear_services.gateway.file_times import FileTimes, earliest_file_s
from toolwear_services.gateway.history import MachineHistory, TickRange
from toolwear_services.gateway.inputs import Block, ControllerReport, Values
from toolwear_services.gateway.packing import Packer
from toolwear_services.gateway.processed_files import ProcessedFiles, ProcessedPart, list_file_of
from toolwear_services.gateway.recording_windows import cutting_windows
from toolwear_services.gateway.sources.folder import FolderFile, WatchedFolder
from toolwear_services.gateway.sources.folder_reader import FolderReader
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import digest, load_state, save_state
from toolwear_services.gateway.windowing import ticks_of

log = logging.getLogger(__name__)

_KEPT_BYTES = 64 * 2**20  # a larger recording is read again instead
_DIGEST_SAMPLES = 256
_SHORTEST_SPAN_S = 0.02
_ATTEMPTS = 3
_FEWEST_OWN_TICKS = TICKS_PER_S  # a file's time is not exact enough to place fewer among live ones


@dataclass(slots=True)
class _Scan:
    duration_s: float = 0.0
    start_digest: str = ""
    content_digest: str = ""
    levels: dict[str, LevelHistory] = field(default_factory=dict)
    blocks: list[list[Channel]] | None = field(default_factory=list)


class Recordings:
    """A recording ends when its file was last written.

    Where the machine's live inputs counted that time, in this run or an earlier one, its windows join their
    segments. For the rest it is a capture of its own, which counts its own cutting.
    """

    def __init__(
        self, plant: Plant, machine: Machine, settings: FolderSettings, spool: Spool, history: MachineHistory
    ) -> None:
        self._plant, self._machine, self._settings = plant, machine, settings
        self._spool, self._history = spool, history
        self._packer = Packer.of(plant, machine)
        self._reader = FolderReader(plant, machine, settings)
        self._processed = ProcessedFiles.of(plant, machine, settings)
        self._profile_file = list_file_of(plant, machine, settings).with_suffix(".json")
        self._profile = load_state(self._profile_file, MachineProfile)
        self._file_times = FileTimes(self._profile_file.with_suffix(".clock.json"))
        self._failures: Counter[FolderFile] = Counter()
        self.problem: str | None = None

    def watch(self, stop: Event) -> Iterator[None]:
        """Yields after each listing of the folder."""
        folder = WatchedFolder(self._settings, self._processed)
        while not stop.is_set():
            self._file_times.note()
            began_s = time.monotonic()
            files = folder.complete_files()
            listing_s = time.monotonic() - began_s
            yield
            for file in files:
                if stop.is_set() or not self._process(file, folder, stop):
                    break
            stop.wait(max(min(self._settings.settle_s, 1.0), 50 * listing_s))

    def _process(self, file: FolderFile, folder: WatchedFolder, stop: Event) -> bool:
        """False where the files after it must wait."""
        try:
            scan = self._scan(file)
        except ToolwearError as error:
            return self._retry_or_skip(file, folder, error)
        self.problem = None
        if known := self._processed.parts_with(scan.content_digest, file.modified_s):
            for part in known:  # it was renamed, copied or put back
                self._processed.record(msgspec.structs.replace(part, name=file.name, size=file.size))
        else:
            self._note_new_part(file, scan)
        for part in self._processed.parts_of(file.name):
            if not part.done:
                self._send(file, scan, part, stop)
        return True

    def _note_new_part(self, file: FolderFile, scan: _Scan) -> None:
        """Files that were copied in together get consecutive times, compressed where they would overlap."""
        from_s = 0.0
        for last in self._processed.parts_of(file.name)[-1:]:
            if last.start_digest == scan.start_digest and last.to_s <= scan.duration_s:
                if last.to_s == scan.duration_s:
                    again = msgspec.structs.replace(last, size=file.size, modified_s=file.modified_s)
                    self._processed.record(again)
                    return
                from_s = last.to_s
        now_s, modified_s = clocks.now_s(), self._file_times.time_s(file.modified_s)
        length_s = scan.duration_s - from_s
        ended_s = modified_s if earliest_file_s(now_s) + length_s < modified_s < now_s else now_s
        began_s = max(ended_s - length_s, min(self._processed.latest_end_s, now_s + 60))
        ended_s = max(ended_s, began_s + _SHORTEST_SPAN_S)
        times_s = from_s, scan.duration_s, began_s, ended_s
        part = ProcessedPart(file.name, file.size, file.modified_s, False, scan.start_digest, *times_s)
        self._processed.record(msgspec.structs.replace(part, content_digest=scan.content_digest))

    def _send(self, file: FolderFile, scan: _Scan, part: ProcessedPart, stop: Event) -> None:
        windows = 0
        for envelope in self._packer.pack(self._messages(file, scan, part, stop)):
            # The file keeps the samples safe, so wait for room instead of dropping them.
            if not self._wait_for_room(stop):
                break
            self._spool.append([envelope])
            windows += envelope.topic != "events"
        # On a full disk the last messages are only in memory, where a kill would lose them.
        if self._wait_for_room(stop):
            log.info("%s: %s gave %d windows of cutting.", self._machine.name, file.name, windows)
            self._processed.record(msgspec.structs.replace(part, done=True))
            save_state(self._profile_file, self._profile)

    def _wait_for_room(self, stop: Event) -> bool:
        """False once the gateway is stopping."""
        while self._spool.is_half_full and not stop.wait(0.2):
            continue
        return not stop.is_set()

    def _retry_or_skip(self, file: FolderFile, folder: WatchedFolder, error: ToolwearError) -> bool:
        """Its writer may still hold it, so it is tried a few times. A later run tries it again."""
        self._failures[file] += 1
        if self._failures[file] < _ATTEMPTS:
            return False
        log.warning("%s: %s was skipped. %s", self._machine.name, file.name, error)
        self.problem = str(error)[:1000]
        folder.skip(file)
        del self._failures[file]
        return True

    def _scan(self, file: FolderFile) -> _Scan:
        scan, size = _Scan(), 0
        detector = CuttingDetector(self._machine.cutting, scan.levels)
        for block in self._reader.blocks(file.name):
            scan.start_digest = scan.start_digest or digest(block[0].samples[:_DIGEST_SAMPLES].tobytes())
            for channel in block:
                scan.content_digest = digest(scan.content_digest.encode() + channel.samples.tobytes())
            scan.duration_s += max(channel.duration_s for channel in block)
            detector.add_recording(block)
            size += sum(channel.samples.nbytes for channel in block)
            scan.blocks = [*scan.blocks, block] if scan.blocks is not None and size < _KEPT_BYTES else None
        return scan

    def _blocks(self, file: FolderFile, scan: _Scan) -> Iterator[Block]:
        time_s = 0.0
        for channels in self._reader.blocks(file.name) if scan.blocks is None else scan.blocks:
            yield Block(tuple(channels), time_s)
            time_s += max(channel.duration_s for channel in channels)

    def _messages(self, file: FolderFile, scan: _Scan, part: ProcessedPart, stop: Event) -> Iterator[Message]:
        if part.to_s <= part.from_s:
            return
        history, machine, span = self._history, self._machine, ticks_of(part.from_s, part.to_s)
        # The times of a part are compressed where files overlap, but the live inputs saw them as they were.
        origin_s = min(self._file_times.time_s(part.modified_s), part.ended_s) - part.to_s
        while not history.reaches(origin_s + part.to_s):
            if stop.wait(0.2):
                return
        origin = round(origin_s * TICKS_PER_S)
        ticks = [None] * span.start + history.ticks(origin + span.start, origin + span.stop)
        joined = dict.fromkeys(each.segment for each in ticks if each and each.cutting)
        # Sent again, since a database that was restored from a backup may lack them.
        ends = [end for each in joined if not history.is_live(each) and (end := history.end_of(each))]
        pace = (part.ended_s - part.began_s) / (part.to_s - part.from_s)
        own_times = TimeMapping(part.began_s - pace * part.from_s, pace)
        reports = _reports(ticks[span], span.start, "" if machine.controller else machine.tool or "")
        if any(report.values["execution"] != "stopped" for report in reports):
            adopt_floors(self._profile.levels, scan.levels)
            builder = MessageBuilder(machine.name, machine.is_simulated, part.capture_id, own_times)
            own_ends, own_ticks = self._counted(self._blocks(file, scan), reports, part, builder)
            ends += own_ends
            for each in own_ticks:
                if each.cutting:
                    ticks[each.first : each.end] = [each] * (each.end - each.first)

        def context_of(each: TickRange) -> Context:
            end = history.end_of(each.segment)
            return end.context if end else each.context

        blocks, span_s = self._blocks(file, scan), (part.from_s, part.to_s)
        for window, counted, share in cutting_windows(blocks, span_s, ticks, context_of):
            capture_id, number = counted.segment
            times = own_times if capture_id == part.capture_id else TimeMapping(origin_s)
            builder = MessageBuilder(machine.name, machine.is_simulated, capture_id, times)
            builder.segment_number, builder.context = number, context_of(counted)
            first_sample = round(window.start_s * max(each.rate_hz for each in window.channels))
            header = builder.header(
                window.stream, window.start_s, window.duration_s, first_sample, cutting_share=share
            )
            yield Window(header, window.channels)
        yield from ends

    def _counted(
        self,
        blocks: Iterator[Block],
        reports: Sequence[ControllerReport],
        part: ProcessedPart,
        builder: MessageBuilder,
    ) -> tuple[list[MachineEvent], list[TickRange]]:
        """The ends of the recording's own segments, and their ticks. Other events are the live capture's."""
        profile = copy.deepcopy(self._profile)
        capture = Capture(
            self._machine, self._plant.gateway, part.from_s, profile, builder, assume_cutting=True
        )
        for report in reports:
            capture.report(report)

        def messages() -> Iterator[Message]:
            for block in blocks:
                capture.add(block)
                yield from capture.advance(min(block.time_s or 0.0, part.to_s))
            yield from capture.close(part.to_s)

        ends = [each for each in messages() if isinstance(each, MachineEvent) and each.kind == "stretch"]
        ranges = capture.history.between(part.from_s, part.to_s)
        return ends, [replace(each, cutting=each.cutting is not False) for each in ranges]


def _reports(ticks: Sequence[TickRange | None], first: int, only_tool: str) -> list[ControllerReport]:
    """What the live inputs knew, for a recording's own capture. Time that they counted is a standstill."""

    def state(each: TickRange | None) -> tuple[bool, str, str]:
        return (
            (each.cutting is not None, each.context.tool, each.context.program) if each else (False, "", "")
        )

    runs = [(*key, len(list(run))) for key, run in groupby(ticks, state)]
    any_counted = any(counted for counted, *_ in runs)
    uncounted = sum(count for counted, *_, count in runs if not counted)
    reports = []
    for index, (counted, tool, program, count) in enumerate(runs):
        if not tool:  # a tool that was there before and after has stayed
            before, after = (
                next((run[1:3] for run in side if run[1]), None)
                for side in (runs[:index][::-1], runs[index:])
            )
            tool, program = before if before and before == after else (tool, program)
        is_stopped = counted or (any_counted and uncounted < _FEWEST_OWN_TICKS)
        values = Values(
            tool=tool or only_tool, program=program, execution="stopped" if is_stopped else "unknown"
        )
        reports.append(ControllerReport(values, first / TICKS_PER_S))
        first += count
    return reports
