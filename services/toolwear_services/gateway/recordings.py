"""Turning the finished recordings of a watched folder into messages."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from threading import Event

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import stream_channels
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.limits import EARLIEST_TIME
from toolwear.messages.records import Message, Window
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.plant.sources import FolderSettings
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.gateway.capture import Capture, MachineProfile
from toolwear_services.gateway.cutting import TICKS_PER_S, CuttingDetector, LevelHistory, adopt_floors
from toolwear_services.gateway.history import CaptureHistory, decided_s, windows_within
from toolwear_services.gateway.inputs import Block, ControllerReport
from toolwear_services.gateway.packing import Packer
from toolwear_services.gateway.sources.folder import FolderFile, ProcessedFile, WatchedFolder
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import digest, load_state, machine_folder, save_state

log = logging.getLogger(__name__)

_KEPT_BYTES = 64 * 2**20  # a larger recording is read twice instead
_DIGEST_SAMPLES = 256
_SHORTEST_SPAN_S = 0.02
_ATTEMPTS = 3


@dataclass(slots=True)
class _Scan:
    duration_s: float = 0.0
    start_digest: str = ""
    levels: dict[str, LevelHistory] = field(default_factory=dict)
    blocks: list[list[Channel]] | None = field(default_factory=list)


class Recordings:
    """A recording ends when its file was last written.

    Where the machine's live inputs cover that time, its windows join their segments. Elsewhere it is a
    capture of its own, which counts its own cutting.
    """

    def __init__(
        self,
        plant: Plant,
        machine: Machine,
        settings: FolderSettings,
        spool: Spool,
        live: Callable[[], CaptureHistory],
    ) -> None:
        self._plant, self._machine, self._settings = plant, machine, settings
        self._spool, self._live = spool, live
        self._packer = Packer(plant.gateway)
        self._specs = [
            ChannelSpec(each.name, each.modality, each.kind, each.column) for each in settings.channels
        ]
        # Named after its first channel, so that no file is read again if the folder or the plant file moves.
        state = machine_folder(plant, machine.name) / f"folder-{digest(settings.channels[0].name)}"
        self._list_file, self._profile_file = state.with_suffix(".jsonl"), state.with_suffix(".json")
        self._profile = load_state(self._profile_file, MachineProfile)
        self._failures: Counter[FolderFile] = Counter()
        self.problem: str | None = None

    def watch(self, stop: Event) -> Iterator[None]:
        """Yields after each listing of the folder."""
        folder = WatchedFolder(self._settings, self._list_file)
        while not stop.is_set():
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
        entry = _entry_for(file, scan, folder)
        folder.record(entry)
        windows = 0
        if entry.to_s > entry.from_s:
            for envelope in self._packer.pack(self._messages(file, scan, entry, stop)):
                # The file keeps the samples safe, so wait for room instead of dropping them.
                if not self._wait_for_room(stop):
                    break
                self._spool.append([envelope])
                windows += envelope.topic != "events"
        # On a full disk the last messages are only in memory, where a kill would lose them.
        if self._wait_for_room(stop):
            log.info("%s: %s gave %d windows of cutting.", self._machine.name, file.name, windows)
            folder.record(msgspec.structs.replace(entry, done=True))
            save_state(self._profile_file, self._profile)
        return True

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

    def _read(self, file: FolderFile) -> Iterator[list[Channel]]:
        settings = self._settings
        for block in stream_channels(settings.path / file.name, self._specs, settings.rate_hz):
            pairs = zip(block, settings.channels, strict=True)
            yield [replace(channel, scale=channel.scale * each.scale) for channel, each in pairs]

    def _scan(self, file: FolderFile) -> _Scan:
        scan, size = _Scan(), 0
        detector = CuttingDetector(self._machine.cutting, scan.levels)
        for block in self._read(file):
            scan.start_digest = scan.start_digest or digest(block[0].samples[:_DIGEST_SAMPLES].tobytes())
            scan.duration_s += max(channel.duration_s for channel in block)
            detector.add_recording(block)
            size += sum(channel.samples.nbytes for channel in block)
            scan.blocks = [*scan.blocks, block] if scan.blocks is not None and size < _KEPT_BYTES else None
        return scan

    def _messages(
        self, file: FolderFile, scan: _Scan, entry: ProcessedFile, stop: Event
    ) -> Iterator[Message]:
        blocks = _timed(self._read(file) if scan.blocks is None else scan.blocks)
        origin_s = min(file.modified_s, time.time()) - scan.duration_s
        while not (live := self._live()).reaches(origin_s + entry.to_s):
            if stop.wait(0.2):
                return
        ranges = live.between(origin_s + entry.from_s, origin_s + entry.to_s)
        if 2 * decided_s(ranges) > entry.to_s - entry.from_s:
            builder = MessageBuilder(self._machine.name, self._machine.is_simulated, live.capture_id)
            yield from windows_within(ranges, blocks, origin_s, builder)
            return
        adopt_floors(self._profile.levels, scan.levels)
        reports = [
            ControllerReport(
                {"tool": ticks.context.tool, "program": ticks.context.program},
                ticks.first / TICKS_PER_S - origin_s,
            )
            for ticks in ranges
        ]
        # Events other than a segment's end are left to the machine's live capture.
        for message in self._captured(blocks, reports, entry):
            if isinstance(message, Window) or message.kind == "stretch":
                yield message

    def _captured(
        self, blocks: Iterable[Block], reports: Iterable[ControllerReport], entry: ProcessedFile
    ) -> Iterator[Message]:
        machine = self._machine
        pace = (entry.ended_s - entry.began_s) / (entry.to_s - entry.from_s)
        # A second attempt gives the same keys, so that a kill in mid-file counts nothing twice.
        capture_id = digest(f"{self._list_file.name} {entry.name} {entry.began_s}")
        time_mapping = TimeMapping(entry.began_s - pace * entry.from_s, pace)
        builder = MessageBuilder(machine.name, machine.is_simulated, capture_id, time_mapping)
        profile = copy.deepcopy(self._profile)
        capture = Capture(machine, self._plant.gateway, entry.from_s, profile, builder, assume_cutting=True)
        for report in reports:
            capture.report(report)
        for block in blocks:
            capture.add(block)
            yield from capture.advance(block.time_s or 0.0)
        yield from capture.close(entry.to_s)


def _timed(blocks: Iterable[list[Channel]]) -> Iterator[Block]:
    time_s = 0.0
    for channels in blocks:
        yield Block(tuple(channels), time_s)
        time_s += max(channel.duration_s for channel in channels)


def _entry_for(file: FolderFile, scan: _Scan, folder: WatchedFolder) -> ProcessedFile:
    """Files that were copied in together get consecutive times, compressed where they would overlap."""
    from_s = 0.0
    if (before := folder.processed.get(file.name)) and before.start_digest == scan.start_digest:
        if not before.done and before.size == file.size:
            return msgspec.structs.replace(before, modified_s=file.modified_s)
        from_s = before.to_s if before.done else before.from_s
    now_s, length_s = time.time(), scan.duration_s - from_s
    ended_s = file.modified_s if EARLIEST_TIME.timestamp() + length_s < file.modified_s < now_s else now_s
    began_s = max(ended_s - length_s, min(folder.latest_end_s, now_s + 60))
    ended_s = max(ended_s, began_s + _SHORTEST_SPAN_S)
    return ProcessedFile(
        file.name,
        file.size,
        file.modified_s,
        False,
        scan.start_digest,
        from_s,
        scan.duration_s,
        began_s,
        ended_s,
    )
