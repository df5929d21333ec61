"""Opening a file that may be compressed, within the limits on its unpacked size."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits

_TAIL_BYTES = 2**18
_SUFFIXES = (
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
)  # listed here, so that a plain file does not wait for fsspec's import


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def format_suffix(path: Path) -> str:
    """`.csv` for `cut.CSV.gz`."""
    return (Path(path.stem) if is_packed(path) else path).suffix.lower()


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    # Not fsspec.open: it would take `::` or `[` in a file's name for a chained address or a pattern.
    with path.open("rb") as file:
        if not is_packed(path):
            yield file
            return
        from fsspec.compression import compr
        from fsspec.utils import infer_compression

        compression = infer_compression(path.name)
        options = {"filename": _only_member(file)} if compression == "zip" else {}
        with compr[compression](file, mode="rb", **options) as unpacked:
            yield unpacked


def _only_member(file: IO[bytes]) -> str:
    """fsspec would take the first entry, even if it is a folder or one of several files."""
    from zipfile import ZipFile

    names = [name for name in ZipFile(file).namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if len(names) != 1:
        raise ToolwearError(f"It holds {len(names)} files, not one. Unpack it.")
    return names[0]


def pieces_of(path: Path, limit_bytes: int) -> Generator[bytes, None, None]:
    """The unpacked bytes. Only a compressed file is limited: any other is no larger than it is on disk."""
    total = 0
    with open_unpacked(path) as file:
        while piece := file.read(limits.BLOCK_BYTES):
            total += len(piece)
            if total > limit_bytes and is_packed(path):
                raise ToolwearError(f"It unpacks to over {limit_bytes >> 20:,} MiB. Unpack or split it.")
            yield piece


def open_seekable(path: Path) -> IO[bytes]:
    """For formats that are read out of order. A compressed file is unpacked in memory."""
    if not is_packed(path):
        return path.open("rb")
    unpacked = io.BytesIO()
    unpacked.writelines(pieces_of(path, limits.MAX_HELD_BYTES))
    unpacked.seek(0)
    return unpacked


@contextmanager
def open_with_size(path: Path) -> Iterator[IO[bytes]]:
    """For formats that are read in order but ask for their length. Damage raises before they start."""
    status = path.stat()
    size, tail = _size_and_tail(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    with open_unpacked(path) as file:
        yield cast(IO[bytes], _SizedFile(file, size, tail))


@lru_cache(maxsize=1)
def _size_and_tail(path: Path, _version: object) -> tuple[int, bytes]:
    """Cached, because a file is often described and then read. A WAV's last chunks lie in the tail."""
    size, tail = 0, b""
    for piece in pieces_of(path, limits.MAX_UNPACKED_BYTES):
        size, tail = size + len(piece), (tail + piece[-_TAIL_BYTES:])[-_TAIL_BYTES:]
    return size, tail


class _SizedFile(io.RawIOBase):
    """Defers a seek until the next read, because in a compressed file each seek unpacks it again."""

    def __init__(self, file: IO[bytes], size: int, tail: bytes) -> None:
        self._file, self._size, self._tail, self._position = file, size, tail, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (in_tail := self._position - self._size + len(self._tail)) >= 0:
            data = self._tail[in_tail : in_tail + len(buffer)]
        else:
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
