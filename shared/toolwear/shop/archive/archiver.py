"""The agents' side of the archive. It runs in a thread of its own, so that estimates never wait for it."""

import logging
import queue
import threading
import time
import weakref
from collections.abc import Iterable
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import GAP
from toolwear.messages.records import Message, Window
from toolwear.plant.file import Plant
from toolwear.shop.archive import retention
from toolwear.shop.archive.files import Archive, segment_key_of
from toolwear.store.database import Database

LEAST_CUTTING_SHARE = 0.8
MOST_WAITING_BYTES = 128 * 2**20
TIDY_EVERY_S = 600.0
TIDY_AFTER_SHARE = 0.01  # of the budget. Ten agents together then stay within it
_WARN_EVERY_S = 600.0
_FINISH_WITHIN_S = 10.0
_SEGMENTS_REMEMBERED = 10_000

_log = logging.getLogger(__name__)
_windows = Counter("toolwear_archive_windows", "Windows chosen for the archive.", ["outcome"])
_size = Gauge("toolwear_archive_bytes", "The archive's size when it was last tidied.")


class Archiver:
    """Takes the first window of each segment and stream that has samples and is cutting throughout."""

    def __init__(self, plant: Plant, database: Database) -> None:
        self._writer = _Writer(plant, database)
        self._writer.start()
        self._offered: set[tuple[str, str, int, str]] = set()
        self.close = weakref.finalize(self, self._writer.finish)  # also when the process ends

    def offer(self, messages: Iterable[Message]) -> None:
        """Never waits and never raises."""
        if len(self._offered) > _SEGMENTS_REMEMBERED:
            self._offered.clear()
        for message in messages:
            if isinstance(message, Window) and message.channels:
                header = message.header
                segment = header.machine, header.capture_id, header.stretch, header.stream
                is_whole = header.cutting_share >= LEAST_CUTTING_SHARE and GAP not in header.flags
                if is_whole and segment not in self._offered:
                    self._offered.add(segment)
                    self._writer.hand_over(message)


class _Writer(threading.Thread):
    def __init__(self, plant: Plant, database: Database) -> None:
        super().__init__(name="archive", daemon=True)
        self._archive, self._settings, self._database = Archive(plant), plant.archive, database
        self._waiting: queue.SimpleQueue[Window | None] = queue.SimpleQueue()
        self._handed_bytes = self._taken_bytes = 0  # each has one thread that writes it
        self._known: set[str] = set()
        self._listed_bytes = self._written_bytes = 0
        self._tidy_at_s = self._warn_at_s = 0.0

    def hand_over(self, window: Window) -> None:
        if self._handed_bytes - self._taken_bytes > MOST_WAITING_BYTES:
            self._lose("The archive is too slow, or does not answer.")
        else:
            self._handed_bytes += _size_bytes(window)
            self._waiting.put(window)

    def finish(self) -> None:
        self._waiting.put(None)
        if threading.current_thread() is not self:
            self.join(_FINISH_WITHIN_S)

    def run(self) -> None:
        while True:
            is_due = self._written_bytes > TIDY_AFTER_SHARE * self._settings.budget_bytes
            if is_due or time.monotonic() >= self._tidy_at_s:
                self._tidy()
            try:
                window = self._waiting.get(timeout=max(self._tidy_at_s - time.monotonic(), 0))
            except queue.Empty:
                continue
            if window is None:
                return
            self._taken_bytes += _size_bytes(window)
            self._write(window)

    def _write(self, window: Window) -> None:
        header, key, settings = window.header, segment_key_of(window.header), self._settings
        expiry = retention.sound_expiry(settings, datetime.now(UTC))
        too_old = header.stream == "sound" and (header.time < expiry or not settings.sound_days)
        if too_old or key in self._known or not settings.budget_bytes:
            return
        if self._listed_bytes + self._written_bytes + _size_bytes(window) > settings.budget_bytes:
            self._lose("The archive is full.")
            return
        try:
            self._written_bytes += self._archive.add(window)
        except ToolwearError as error:
            self._lose(str(error))
        else:
            self._known.add(key)
            _windows.labels("written").inc()

    def _tidy(self) -> None:
        """Old sound goes first, and without the database. The rest waits until lives can be told apart."""
        self._tidy_at_s, now = time.monotonic() + TIDY_EVERY_S, datetime.now(UTC)
        self._listed_bytes, self._written_bytes = self._listed_bytes + self._written_bytes, 0
        try:
            contents, expiry = self._archive.contents(), retention.sound_expiry(self._settings, now)
            expired = {one for one in contents if one.stream == "sound" and one.time < expiry}
            self._archive.remove(list(expired))
            contents = [one for one in contents if one not in expired]
            self._known = {one.segment_key for one in contents}
            self._listed_bytes = sum(one.size_bytes for one in contents)
            if contents and self._settings.budget_bytes:
                with self._database.read() as connection:
                    lives = retention.read_lives(connection, contents[0].time, now)
                unwanted = retention.unwanted(contents, lives, self._settings)
                self._archive.remove(unwanted)
                self._listed_bytes -= sum(one.size_bytes for one in unwanted)
        except Exception as error:  # this thread is all that deletes sound, so nothing may end it
            self._warn(f"The archive was not tidied. {error}")
        _size.set(self._listed_bytes)

    def _lose(self, cause: str) -> None:
        _windows.labels("lost").inc()
        self._warn(f"A window was not archived. {cause}")

    def _warn(self, message: str) -> None:
        if time.monotonic() >= self._warn_at_s:
            self._warn_at_s = time.monotonic() + _WARN_EVERY_S
            _log.warning("%s (Wear estimates are not affected.)", message)


def _size_bytes(window: Window) -> int:
    return sum(channel.samples.nbytes for channel in window.channels)
