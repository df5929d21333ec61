"""One machine's messages on disk, from capture until a sink has them.

Numbered files, each `TWSPOOL`, a version byte, then records: length, CRC-32, topic, payload. Nothing is
synced: the system's cache outlives a killed process, and while the sink keeps up a file is deleted before
it is ever written to the drive.
"""

import logging
import struct
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Self

import filelock
import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.messages.limits import MAX_MESSAGE_BYTES
from toolwear.messages.records import ClockReport, Envelope, Topic
from toolwear_services.gateway.packing import batches
from toolwear_services.gateway.spool_clock import SpoolClock
from toolwear_services.gateway.state import load_state, save_state

log = logging.getLogger(__name__)

SPOOL_VERSION = 1
_MAGIC = b"TWSPOOL"
_HEADER = _MAGIC + bytes([SPOOL_VERSION])
_RECORD = struct.Struct("<IIB")
_TOPICS: tuple[Topic, ...] = ("sound", "sensors", "events")  # their positions are part of the format
_FILE_BYTES = 4 * 2**20
_FILE_AGE_S = 5.0
_WINDOWS_SHARE = 0.95  # of the cap; the rest is for events, which carry the cutting clock
_UNWRITTEN_BYTES = 32 * 2**20


class _Losses(msgspec.Struct):
    version: int = 1
    dropped_messages: int = 0


@dataclass(slots=True)
class _File:
    path: Path
    size: int
    delivered: int = len(_HEADER)


class Spool:
    """Any thread may append. One thread reads: `peek`, deliver, `acknowledge`."""

    def __init__(self, folder: Path, machine: str, cap_bytes: int) -> None:
        self.machine, self.cap_bytes = machine, cap_bytes
        self._folder = folder
        self._mutex = threading.Lock()
        self._writer: FileIO | None = None
        self._writer_since_s = 0.0
        self._unwritten: deque[Envelope] = deque()  # what the disk refused; newer than every file
        self._unwritten_bytes = 0
        self._disk_error = ""
        self._peeked_to = 0
        self._peeked_unwritten = 0
        self._full = False
        self._lock = filelock.FileLock(folder / "lock", thread_local=False)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
            self._files = deque(_existing(path) for path in sorted(folder.glob("[0-9]*.spool")))
        except filelock.Timeout:
            raise ToolwearError(
                f"Another gateway is running for {machine} in {folder}. Stop it first."
            ) from None
        except OSError as error:
            raise ToolwearError(f"Cannot keep a spool in {folder}: {error}. Set data_folder.") from error
        self._number = int(self._files[-1].path.stem) if self._files else 0
        oldest = int(self._files[0].path.stem) if self._files else 1
        self.clock = SpoolClock(folder, range(oldest, self._number + 1))
        self._file_bytes = sum(file.size for file in self._files)
        self._losses = load_state(folder / "losses.json", _Losses)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._mutex:
            self._write_out()
            if self._unwritten:
                self._count_lost(len(self._unwritten))
                log.error("%s: %d messages are lost. %s", self.machine, len(self._unwritten), self.problem)
            self._close_writer()
            self._delete_delivered()
        self.clock.save()
        self._lock.release()

    @property
    def waiting_bytes(self) -> int:
        with self._mutex:
            done = self._files[0].delivered if self._files else 0
            return max(self._file_bytes - done, 0) + self._unwritten_bytes

    @property
    def is_half_full(self) -> bool:
        return self.waiting_bytes > self.cap_bytes / 2 or bool(self._unwritten)

    @property
    def dropped_messages(self) -> int:
        return self._losses.dropped_messages

    @property
    def problem(self) -> str | None:
        if self._disk_error:
            return f"Cannot write to {self._folder}: {self._disk_error}. Free some space."
        if self._full:
            return "The spool is full, so new windows are dropped. Restore delivery or raise spool_cap_mb."
        return None

    def append(self, envelopes: Iterable[Envelope]) -> None:
        """What does not fit is dropped and counted, windows before events."""
        with self._mutex:
            dropped = 0
            for envelope in envelopes:
                if self._has_room(envelope):
                    self._unwritten.append(envelope)
                    self._unwritten_bytes += len(envelope.payload)
                    self._write_out()
                else:
                    dropped += 1
            if dropped:
                self._full = True
                self._count_lost(dropped)

    def peek(self) -> list[Envelope]:
        """The oldest few megabytes. The same messages come again until `acknowledge`."""
        with self._mutex:
            self._peeked_to = self._peeked_unwritten = 0
            self._delete_delivered()
            while self._files and self._files[0].delivered < self._files[0].size:
                if batch := self._read(self._files[0]):
                    return batch
                self._delete_delivered()
            batch = next(batches(self._unwritten), [])
            self._peeked_unwritten = len(batch)
            return batch

    def clock_report(self, sink_now_s: float) -> ClockReport:
        """For the messages that `peek` gave last."""
        with self._mutex:
            file = int(self._files[0].path.stem) if self._peeked_to else self._number + 1
        return self.clock.report(file, sink_now_s)

    def acknowledge(self) -> None:
        with self._mutex:
            if self._peeked_to:
                self._files[0].delivered = self._peeked_to
            for _ in range(self._peeked_unwritten):
                self._unwritten_bytes -= len(self._unwritten.popleft().payload)
            self._peeked_to = self._peeked_unwritten = 0
            self._delete_delivered()
            self._full &= self._file_bytes > self.cap_bytes / 2

    def _has_room(self, envelope: Envelope) -> bool:
        share = 1.0 if envelope.topic == "events" else _WINDOWS_SHARE
        in_memory = self._unwritten_bytes + len(envelope.payload)
        in_all = self._file_bytes + in_memory + _RECORD.size + len(_HEADER)
        return in_all <= share * self.cap_bytes and in_memory <= share * _UNWRITTEN_BYTES

    def _write_out(self) -> None:
        try:
            while self._unwritten:
                self._write(self._unwritten[0])
                self._unwritten_bytes -= len(self._unwritten.popleft().payload)
                # If this one is being delivered now, it is sent again from the file, which is harmless.
                self._peeked_unwritten = max(self._peeked_unwritten - 1, 0)
                self._disk_error = ""
        except OSError as error:
            self._disk_error = error.strerror or str(error)
            self._close_writer()

    def _write(self, envelope: Envelope) -> None:
        payload = envelope.payload
        data = _RECORD.pack(len(payload), zlib.crc32(payload), _TOPICS.index(envelope.topic)) + payload
        if self._writer is not None:
            _write_all(self._writer, data)
        else:
            data = _HEADER + data
            self._start_file(data)
        self._files[-1].size += len(data)
        self._file_bytes += len(data)
        if self._files[-1].size >= min(_FILE_BYTES, self.cap_bytes / 8):
            self._close_writer()

    def _start_file(self, data: bytes) -> None:
        self._number += 1
        path = self._folder / f"{self._number:012d}.spool"
        self._writer, self._writer_since_s = FileIO(path, "w"), time.monotonic()
        try:
            _write_all(self._writer, data)
        except OSError:
            self._close_writer()
            path.unlink()
            raise
        self._files.append(_File(path, 0))

    def _close_writer(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    def _read(self, file: _File) -> list[Envelope]:
        batch = next(batches(_records(file, self.machine)), [])
        if batch:
            self._peeked_to = file.delivered + sum(_RECORD.size + len(each.payload) for each in batch)
        else:
            log.warning("The last %d bytes of %s are damaged.", file.size - file.delivered, file.path)
            file.delivered = file.size
            self._count_lost(1)
            if file is self._files[-1]:
                self._close_writer()
        return batch

    def _delete_delivered(self) -> None:
        while self._files and self._files[0].delivered >= self._files[0].size:
            if len(self._files) == 1 and self._writer is not None:
                if time.monotonic() - self._writer_since_s < _FILE_AGE_S:
                    return
                self._close_writer()
            file = self._files.popleft()
            self._file_bytes -= file.size
            try:
                file.path.unlink(missing_ok=True)
            except OSError as error:  # on Windows, a virus scanner may hold it; the next run resends it
                log.warning("Cannot delete %s: %s", file.path, error.strerror)

    def _count_lost(self, count: int) -> None:
        self._losses.dropped_messages += count
        save_state(self._folder / "losses.json", self._losses)


def _records(file: _File, machine: str) -> Iterator[Envelope]:
    """The undelivered ones, up to the first that is torn or damaged."""
    with suppress(FileNotFoundError, struct.error), file.path.open("rb") as reader:
        reader.seek(file.delivered)
        while reader.tell() < file.size:
            length, checksum, topic = _RECORD.unpack(reader.read(_RECORD.size))
            payload = reader.read(min(length, MAX_MESSAGE_BYTES))
            if not payload or zlib.crc32(payload) != checksum or topic >= len(_TOPICS):
                return
            yield Envelope(_TOPICS[topic], machine, payload)


def _write_all(writer: FileIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[writer.write(rest) :]


def _existing(path: Path) -> _File:
    with path.open("rb") as reader:
        header = reader.read(len(_HEADER))
    if header[:-1] == _MAGIC and header[-1] > SPOOL_VERSION:
        raise ToolwearError(f"{path} was written by a newer toolwear. Upgrade this gateway.")
    return _File(path, path.stat().st_size)
