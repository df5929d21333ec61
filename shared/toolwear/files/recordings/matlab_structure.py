"""Unpacking and checking a MAT-file. scipy does not check sizes and type codes, and crashes on wrong ones."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits

MAX_DEPTH = 32
MAX_ARRAYS = 200_000
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_ALLOCATED_CLASSES = (1, 2, 3, 4)  # cell, struct, object and text are allocated before they are read
_PARTS_BY_CLASS = {4: 4, 5: 6} | dict.fromkeys(range(6, 16), 4)  # text, sparse, numbers
_COMPLEX = 0x800
_DAMAGED = "It is damaged: the sizes and types of its variables do not fit together."


def checked_and_unpacked(file: IO[bytes]) -> IO[bytes]:
    header = file.read(128)
    if header.startswith(b"MATLAB 7.3") or b"HDF5" in header:
        raise ToolwearError("It is a MATLAB 7.3 (HDF5) file. Save it with `save(name, '-v7')`.")
    if header[126:] not in (b"IM", b"MI"):
        raise ToolwearError("It is not a MATLAB file of version 5 to 7. Save it with `save(name, '-v7')`.")
    order, unpacked = "<" if header[126:] == b"IM" else ">", io.BytesIO()
    unpacked.write(header)
    for piece in _unpacked_pieces(file, order):
        if unpacked.tell() + len(piece) > limits.MAX_HELD_BYTES:
            raise ToolwearError(f"It holds over {limits.MAX_HELD_BYTES >> 20:,} MiB. Split it.")
        unpacked.write(piece)
    pending = [(data, 1) for _, data in _elements(memoryview(unpacked.getvalue())[128:], order)]
    for data, depth in pending:
        if depth > MAX_DEPTH or len(pending) > MAX_ARRAYS:
            raise ToolwearError(f"It has over {MAX_ARRAYS:,} arrays, or nests them over {MAX_DEPTH} deep.")
        pending.extend((child, depth + 1) for child in _children(data, order))
    unpacked.seek(0)
    return unpacked


def _unpacked_pieces(file: IO[bytes], order: str) -> Iterator[bytes]:
    while len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        unpack = zlib.decompressobj().decompress if kind == _COMPRESSED else bytes
        if kind != _COMPRESSED:
            yield tag
        while piece := file.read(min(2**14, size)):
            size -= len(piece)
            yield unpack(piece)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    for _ in range(MAX_ARRAYS):
        if at + 8 > len(data):
            return
        kind, size = struct.unpack_from(f"{order}II", data, at)
        start = at + 8
        if kind >> 16:  # a small element keeps its data inside its tag
            kind, size, start = kind & 0xFFFF, kind >> 16, at + 4
        if start + size > len(data) or kind not in (*_PLAIN_TYPES, _MATRIX):
            raise ToolwearError(_DAMAGED)
        yield kind, data[start : start + size]
        at = (start + size + 7) // 8 * 8
    raise ToolwearError(f"It has over {MAX_ARRAYS:,} arrays.")


def _children(array: memoryview, order: str) -> list[memoryview]:
    if not (parts := list(_elements(array, order))):
        return []
    if len(parts) < 3 or len(parts[0][1]) != 8:
        raise ToolwearError(_DAMAGED)
    (flags,) = struct.unpack_from(f"{order}I", parts[0][1])
    array_class, children = flags & 0xFF, [data for kind, data in parts if kind == _MATRIX]
    expected = _PARTS_BY_CLASS.get(array_class)
    if expected and (children or len(parts) != expected + bool(flags & _COMPLEX)):
        raise ToolwearError(_DAMAGED)
    if array_class in _ALLOCATED_CLASSES:
        lengths = struct.iter_unpack(f"{order}I", parts[1][1][:128])
        if math.prod(length for (length,) in lengths) > len(array):
            raise ToolwearError(_DAMAGED)
    return children
