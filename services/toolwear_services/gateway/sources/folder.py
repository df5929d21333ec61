"""A watched folder: which of its files are complete, and which have been taken. It is never written to."""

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

_REMEMBERED_GONE = 5000  # files that were taken and then moved away


@dataclass(frozen=True, slots=True)
class Found:
    name: str  # relative to the folder
    size: int
    modified_s: float


class Taken(msgspec.Struct, frozen=True):
    """A line of the ledger. The last one for a name counts."""

    name: str
    size: int
    modified_s: float
    done: bool
    opening: str = ""  # a digest of its first samples, which tells a file that grew from a new one
    from_s: float = 0.0  # the part of the recording that was taken
    to_s: float = 0.0
    began_s: float = 0.0  # and the times that it was given
    ended_s: float = 0.0
    version: int = 1


class WatchedFolder:
    def __init__(self, settings: FolderSettings, ledger: Path) -> None:
        self._settings, self._ledger = settings, ledger
        self._unchanged_since_s: dict[Found, float] = {}
        self._passed_over: set[Found] = set()
        self.taken: dict[str, Taken] = {}
        with suppress(FileNotFoundError), ledger.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.DecodeError):  # a line that a power cut tore
                    entry = msgspec.json.decode(line, type=Taken)
                    self.taken[entry.name] = entry
        self.latest_end_s = max((entry.ended_s for entry in self.taken.values()), default=0.0)

    def complete_files(self) -> list[Found]:
        """Those not yet taken that have stopped changing, oldest first."""
        now_s, files = time.monotonic(), self._files()
        if files and len(self.taken) > len(files) + 2 * _REMEMBERED_GONE:
            self._forget_long_gone(files)
        since_s = {file: self._unchanged_since_s.get(file, now_s) for file in files if self._is_new(file)}
        self._unchanged_since_s = since_s
        settled = [file for file in since_s if now_s - since_s[file] >= self._settings.settle_s]
        return sorted(settled, key=lambda file: (round(file.modified_s), counting_order(file.name)))

    def note(self, entry: Taken) -> None:
        with self._ledger.open("ab") as lines:
            lines.write(b"\n" + msgspec.json.encode(entry))
        self.taken[entry.name] = entry
        self.latest_end_s = max(self.latest_end_s, entry.ended_s)

    def pass_over(self, file: Found) -> None:
        """Until it changes, or the gateway runs again."""
        self._passed_over.add(file)

    def _forget_long_gone(self, files: list[Found]) -> None:
        present = {file.name for file in files}
        gone = sorted((e for e in self.taken.values() if e.name not in present), key=lambda e: e.ended_s)
        for entry in gone[:-_REMEMBERED_GONE]:
            del self.taken[entry.name]
        replace_file(self._ledger, b"\n".join(map(msgspec.json.encode, self.taken.values())), durable=True)

    def _is_new(self, file: Found) -> bool:
        if file in self._passed_over:
            return False
        entry = self.taken.get(file.name)
        return not (entry and entry.done and (entry.size, entry.modified_s) == (file.size, file.modified_s))

    def _files(self) -> list[Found]:
        folder = self._settings.path
        if not (folder.is_dir() and os.access(folder, os.R_OK)):
            raise ToolwearError(f"Cannot read the folder {folder}. Create or mount it, or mend `path`.")
        found = []
        for path in folder.glob(self._settings.pattern):
            if is_recording(path) and not path.name.startswith((".", "~")):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    if S_ISREG(status.st_mode) and status.st_size:
                        found.append(
                            Found(path.relative_to(folder).as_posix(), status.st_size, status.st_mtime)
                        )
        return found
