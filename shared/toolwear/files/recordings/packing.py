"""Opening a file that may be compressed, within the limits on its unpacked size."""

import io
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits

_TAIL_BYTES = 2**18
_SPOOLED_BYTES = 2**26
_PARTS = 1024
_PROBES, _PROBE_BYTES = 128, 2**14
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
def _unpacking(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    # Not fsspec.open: it would take `::` or `[` in a file's name for a chained address or a pattern.
    from fsspec.compression import compr
    from fsspec.utils import infer_compression

    compression = infer_compression(name)
    options = {"filename": _only_member(file)} if compression == "zip" else {}
    with compr[compression](file, mode="rb", **options) as unpacked:
        yield unpacked


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, _unpacking(file, path.name) if is_packed(path) else file as unpacked:
        yield unpacked


def _only_member(file: IO[bytes]) -> str:
    """fsspec would take the first entry, even if it is a folder or one of several files."""
    from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

    members = [one for one in ZipFile(file).infolist() if not (one.is_dir() or "__MACOSX/" in one.filename)]
    if len(members) != 1:
        raise ToolwearError(f"It holds {len(members)} files, not one. Unpack it.")
    # zipfile puts no limit on what one read unpacks to with the other methods.
    if members[0].compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ToolwearError("It is not compressed by ZIP's usual method, Deflate. Unpack it.")
    return members[0].filename


def pieces_of(path: Path, limit_bytes: int, repeated_limit: int) -> Generator[bytes, None, None]:
    """The unpacked bytes. Only a compressed file is limited: any other is no larger than it is on disk."""
    if not is_packed(path):
        with path.open("rb") as file:
            yield from iter(lambda: file.read(limits.BLOCK_BYTES), b"")
        return
    with _PackedFile(path) as packed, _unpacking(cast(IO[bytes], packed), path.name) as file:
        total = 0
        packed.start_counting()
        while piece := file.read(limits.BLOCK_BYTES):
            total += len(piece)
            _check_size(total, limit_bytes)
            _check_size(packed.repeated_bytes(len(piece)), repeated_limit)
            yield piece


def check_stated_size(path: Path, unpacked_bytes: int, limit_bytes: int) -> None:
    """For a format that compresses its own samples, and states how many there are."""
    if unpacked_bytes > limits.TIGHT_RATIO * path.stat().st_size:
        _check_size(unpacked_bytes, limit_bytes)


def _check_size(size: float, limit_bytes: int) -> None:
    if size > limit_bytes:
        raise ToolwearError(f"It unpacks to over {limit_bytes >> 20:,} MiB. Unpack or split it.")


class _PackedFile(io.FileIO):
    """Foretells how much repetition a file unpacks to, because unpacking it all to find out takes minutes.

    Where data is repeated, so are its packed bytes, and they can be compressed again. Those of a real
    signal cannot, so a recording that only begins with silence is not taken for more than it is.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path, self._size = path, path.stat().st_size
        self._read_bytes = self._size
        self._position = self._packed = self._unpacked = 0
        self._repetitive: list[int] | None = None

    def start_counting(self) -> None:
        """Short reads keep the position close to what has been unpacked."""
        self._read_bytes, self._position = max(16, self._size // _PARTS), self.tell()

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(min(size, self._read_bytes) if size and size > 0 else size)

    def repeated_bytes(self, piece_bytes: int) -> float:
        """So far and still to come, given the length of each piece as it is unpacked."""
        packed_bytes, self._position = self.tell() - self._position, self.tell()
        if piece_bytes < limits.BLOCK_BYTES or piece_bytes < limits.TIGHT_RATIO * packed_bytes:
            return self._unpacked
        self._packed, self._unpacked = self._packed + packed_bytes, self._unpacked + piece_bytes
        part_bytes = max(_PROBE_BYTES, self._size // _PROBES)
        if self._repetitive is None:
            self._repetitive = list(self._repetitive_parts(part_bytes))
        to_come = sum(
            max(0, min(self._size, at + part_bytes) - max(at, self._position)) for at in self._repetitive
        )
        return self._unpacked * (1 + to_come / (self._packed + self._read_bytes))

    def _repetitive_parts(self, part_bytes: int) -> Iterator[int]:
        with self._path.open("rb") as file:
            for at in range(0, self._size, part_bytes):
                file.seek(at)
                probe = file.read(_PROBE_BYTES)
                if len(zlib.compress(probe)) < 0.8 * len(probe):
                    yield at


def open_seekable(path: Path, signatures: tuple[bytes, ...]) -> IO[bytes]:
    """For formats that are read out of order. A large compressed file is unpacked to a temporary one."""
    if not is_packed(path):
        return path.open("rb")
    _check_signature(path, signatures)
    with ExitStack() as on_failure:
        unpacked = on_failure.enter_context(SpooledTemporaryFile(_SPOOLED_BYTES))
        for piece in pieces_of(path, limits.MAX_HELD_BYTES, limits.MAX_REPEATED_SEEKABLE_BYTES):
            unpacked.write(piece)
        on_failure.pop_all()
    unpacked.seek(0)
    return unpacked


@contextmanager
def open_with_size(path: Path, signatures: tuple[bytes, ...], stated_bytes: int) -> Iterator[IO[bytes]]:
    """For compressed files that are read in order but asked for their length. Damage raises at once."""
    _check_signature(path, signatures)
    _check_size(stated_bytes, limits.MAX_UNPACKED_BYTES)
    status = path.stat()
    size, tail = _size_and_tail(path, stated_bytes, (status.st_ino, status.st_size, status.st_mtime_ns))
    with open_unpacked(path) as file:
        yield cast(IO[bytes], _SizedFile(file, size, tail))


def from_offset(file: IO[bytes], offset: int) -> IO[bytes]:
    """The rest of a file, as a file."""
    return cast(IO[bytes], _SizedFile(file, file.seek(0, io.SEEK_END) - offset, b"", offset))


def _check_signature(path: Path, signatures: tuple[bytes, ...]) -> None:
    with open_unpacked(path) as file:
        if not file.read(16).startswith(signatures):
            raise ToolwearError("It is damaged, or not in the format that its name suggests.")


@lru_cache(maxsize=1)
def _size_and_tail(path: Path, stated_bytes: int, _version: object) -> tuple[int, bytes]:
    """Cached, because a file is often described and then read. A WAV's last chunks lie in the tail."""
    size, tail = 0, b""
    repeated_limit = min(limits.MAX_UNPACKED_BYTES, stated_bytes + limits.MAX_REPEATED_BYTES)
    for piece in pieces_of(path, limits.MAX_UNPACKED_BYTES, repeated_limit):
        size, tail = size + len(piece), (tail + piece[-_TAIL_BYTES:])[-_TAIL_BYTES:]
    return size, tail


class _SizedFile(io.RawIOBase):
    """Defers a seek until the next read, because in a compressed file each seek unpacks it again."""

    def __init__(self, file: IO[bytes], size: int, tail: bytes, start: int = 0) -> None:
        self._file, self._size, self._tail, self._start, self._position = file, size, tail, start, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (in_tail := self._position - self._size + len(self._tail)) >= 0:
            data = self._tail[in_tail : in_tail + len(buffer)]
        else:
            self._file.seek(self._start + self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
