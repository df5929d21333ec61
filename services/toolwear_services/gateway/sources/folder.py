"""A watched folder: which of its files are complete, and which are processed. It is never written to."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

import msgspec

from toolwear.core.disk import counting_order, replace_file
from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import is_recording
from toolwear.plant.sources import FolderSettings

_KEPT_ABSENT_FILES = 5000  # files that were processed and then moved away


@dataclass(frozen=True, slots=True)
class FolderFile:
    name: str  # relative to the folder
    size: int
    modified_s: float


class ProcessedFile(msgspec.Struct, frozen=True):
    """A line of the folder's list of processed files. The last one for a name counts."""

    name: str
    size: int
    modified_s: float
    done: bool
    # A digest of its first samples, which tells a file that grew from a new one.
    start_digest: str = msgspec.field(default="", name="opening")
    from_s: float = 0.0  # the part of the recording that was processed
    to_s: float = 0.0
    began_s: float = 0.0  # and the times that it was given
    ended_s: float = 0.0
    version: int = 1


class WatchedFolder:
    def __init__(self, settings: FolderSettings, list_file: Path) -> None:
        self._settings, self._list_file = settings, list_file
        self._unchanged_since_s: dict[FolderFile, float] = {}
        self._skipped: set[FolderFile] = set()
        self.processed: dict[str, ProcessedFile] = {}
        with suppress(FileNotFoundError), list_file.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):  # a line left incomplete by a power cut
                    entry = msgspec.json.decode(line, type=ProcessedFile)
                    self.processed[entry.name] = entry
        self.latest_end_s = max((entry.ended_s for entry in self.processed.values()), default=0.0)

    def complete_files(self) -> list[FolderFile]:
        """The unprocessed files that have stopped changing, oldest first."""
        now_s, files = time.monotonic(), self._files()
        if files and len(self.processed) > len(files) + 2 * _KEPT_ABSENT_FILES:
            self._drop_oldest_absent(files)
        since_s = {file: self._unchanged_since_s.get(file, now_s) for file in files if self._is_new(file)}
        self._unchanged_since_s = since_s
        settled = [file for file in since_s if now_s - since_s[file] >= self._settings.settle_s]
        return sorted(settled, key=lambda file: (round(file.modified_s), counting_order(file.name)))

    def record(self, entry: ProcessedFile) -> None:
        with self._list_file.open("ab") as lines:
            lines.write(b"\n" + msgspec.json.encode(entry))
        self.processed[entry.name] = entry
        self.latest_end_s = max(self.latest_end_s, entry.ended_s)

    def skip(self, file: FolderFile) -> None:
        """Until it changes, or the gateway runs again."""
        self._skipped.add(file)

    def _drop_oldest_absent(self, files: list[FolderFile]) -> None:
        present = {file.name for file in files}
        absent = sorted(
            (e for e in self.processed.values() if e.name not in present), key=lambda e: e.ended_s
        )
        for entry in absent[:-_KEPT_ABSENT_FILES]:
            del self.processed[entry.name]
        replace_file(
            self._list_file, b"\n".join(map(msgspec.json.encode, self.processed.values())), durable=True
        )

    def _is_new(self, file: FolderFile) -> bool:
        if file in self._skipped:
            return False
        entry = self.processed.get(file.name)
        return not (entry and entry.done and (entry.size, entry.modified_s) == (file.size, file.modified_s))

    def _files(self) -> list[FolderFile]:
        folder = self._settings.path
        if not (folder.is_dir() and os.access(folder, os.R_OK)):
            raise ToolwearError(f"Cannot read the folder {folder}. Create or mount it, or correct `path`.")
        found = []
        for path in folder.glob(self._settings.pattern):
            if is_recording(path) and not path.name.startswith((".", "~")):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    if S_ISREG(status.st_mode) and status.st_size:
                        found.append(
                            FolderFile(path.relative_to(folder).as_posix(), status.st_size, status.st_mtime)
                        )
        return found
