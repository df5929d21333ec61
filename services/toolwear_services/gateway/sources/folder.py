"""A watched folder, and which of its files are complete. It is never written to."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from stat import S_ISREG

from toolwear.core.disk import counting_order
from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import is_recording
from toolwear.plant.sources import FolderSettings
from toolwear_services.gateway.processed_files import ProcessedFiles


@dataclass(frozen=True, slots=True)
class FolderFile:
    name: str  # relative to the folder
    size: int
    modified_s: float


class WatchedFolder:
    def __init__(self, settings: FolderSettings, processed: ProcessedFiles) -> None:
        self._settings, self._processed = settings, processed
        self._unchanged_since_s: dict[FolderFile, float] = {}
        self._skipped: set[FolderFile] = set()

    def complete_files(self) -> list[FolderFile]:
        """The unprocessed files that have stopped changing, oldest first."""
        now_s, files = time.monotonic(), self._files()
        self._processed.drop_oldest_absent({file.name for file in files})
        since_s = {file: self._unchanged_since_s.get(file, now_s) for file in files if self._is_new(file)}
        self._unchanged_since_s = since_s
        settled = [file for file in since_s if now_s - since_s[file] >= self._settings.settle_s]
        return sorted(settled, key=lambda file: (round(file.modified_s), counting_order(file.name)))

    def skip(self, file: FolderFile) -> None:
        """Until it changes, or the gateway runs again."""
        self._skipped.add(file)

    def _is_new(self, file: FolderFile) -> bool:
        return file not in self._skipped and not self._processed.holds(file.name, file.size, file.modified_s)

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
