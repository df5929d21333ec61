"""A WAV file's stated length. A recorder that is cut off leaves one that is too short, or 0."""

import io
import re
from typing import IO

_NOT_STATED = 0xFFFF_FFFF
_MOST_CHUNKS, _FURTHEST_START = 1000, 2**25
_PADDING_BYTES = 4096
_CHUNK = re.compile(rb"\0?([A-Za-z_][\w ]{3})(.{4})", re.DOTALL)
_TAGS = (b"ID3", b"TAG", b"APETAGEX")


def find_samples(file: IO[bytes]) -> tuple[int, int]:
    """Where the samples start, and how many bytes the header gives them. Both are 0 in another format."""
    is_wav, long_size = file.read(12)[:4] in (b"RIFF", b"RF64", b"BW64"), 0
    for _ in range(_MOST_CHUNKS if is_wav else 0):
        header = file.read(8)
        start, size = file.tell(), int.from_bytes(header[4:], "little")
        if header.startswith(b"data"):
            return start, long_size if size == _NOT_STATED else size
        if len(header) < 8 or start + size > _FURTHEST_START:
            break
        if header.startswith(b"ds64"):
            long_size = int.from_bytes(file.read(16)[8:], "little")
        file.seek(start + size + size % 2)
    return 0, 0


def goes_on(file: IO[bytes], stated_end: int) -> bool:
    """Whether more samples follow their stated end, rather than a chunk, a tag or padding."""
    left = file.seek(0, io.SEEK_END) - stated_end
    if left < 8:
        return False
    file.seek(4)
    stated_left = 8 + int.from_bytes(file.read(4), "little") % _NOT_STATED - stated_end
    file.seek(stated_end)
    rest = file.read(_PADDING_BYTES)
    chunk = _CHUNK.match(rest)
    # The file's own stated length may cover a last chunk that was cut short.
    is_chunk = chunk and chunk.end() + int.from_bytes(chunk[2], "little") <= max(left, stated_left)
    return not (is_chunk or rest.startswith(_TAGS) or (left <= _PADDING_BYTES and not rest.strip(b"\0")))
