"""Unpacking and checking a MAT-file. scipy does not check sizes and type codes, and crashes on wrong ones."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits

MAX_DEPTH = 32
MAX_ARRAYS = 200_000
_FLAGS, _MATRIX, _COMPRESSED = 6, 14, 15
_VERSION_4_WIDTHS = dict(enumerate((8, 4, 4, 2, 2, 1)))
_PLAIN_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_ALLOCATED_CLASSES = (1, 2, 3, 4)  # cell, struct, object and text are allocated before they are read
_PARTS_BY_CLASS = {4: 4, 5: 6} | dict.fromkeys(range(6, 16), 4)  # text, sparse, numbers
_COMPLEX = 0x800
_OTHER_FORMAT = "It is damaged, or not a MATLAB file of version 4 to 7. Save it with `save(name, '-v7')`."
_DAMAGED = "It is damaged: the sizes and types of its variables do not fit together."


def checked_and_unpacked(file: IO[bytes]) -> IO[bytes]:
    header = file.read(128)
    if header.startswith(b"MATLAB 7.3") or b"HDF5" in header:
        raise ToolwearError("It is a MATLAB 7.3 (HDF5) file. Save it with `save(name, '-v7')`.")
    if 0 in header[:4]:
        file.seek(0)
        return _checked_version_4(file)
    if header[126:] not in (b"IM", b"MI"):
        raise ToolwearError(_OTHER_FORMAT)
    order, unpacked = "<" if header[126:] == b"IM" else ">", io.BytesIO()
    unpacked.write(header)
    variables = list(islice(_variables(file, order), MAX_ARRAYS + 1))
    _check_size(sum(size for *_, size in variables))
    for start, packed_size, size in variables:
        unpacked.writelines(_unpacked_pieces(file, start, packed_size, size))
    pending = [(data, 1) for _, data in _elements(memoryview(unpacked.getvalue())[128:], order)]
    for data, depth in pending:
        if depth > MAX_DEPTH or len(pending) > MAX_ARRAYS:
            raise ToolwearError(f"It has over {MAX_ARRAYS:,} arrays, or nests them over {MAX_DEPTH} deep.")
        pending.extend((child, depth + 1) for child in _children(data, order))
    unpacked.seek(0)
    return unpacked


def _check_size(size: int) -> None:
    if size > limits.MAX_HELD_BYTES:
        raise ToolwearError(f"It holds over {limits.MAX_HELD_BYTES >> 20:,} MiB. Split it.")


def _checked_version_4(file: IO[bytes]) -> IO[bytes]:
    """Each variable is five numbers, its name and its values."""
    _check_size(end := file.seek(0, io.SEEK_END))
    file.seek(0)
    for _ in range(MAX_ARRAYS):
        if len(header := file.read(20)) < 20:
            file.seek(0)
            return file
        order = ">" if header[2:4] != b"\0\0" else "<"
        kind, rows, columns, is_complex, name_length = struct.unpack(f"{order}5I", header)
        width = _VERSION_4_WIDTHS.get(kind % 1000 // 10)
        size = name_length + rows * columns * (width or 0) * (1 + is_complex)
        if not (width and name_length and kind < 2000 and file.tell() + size <= end):
            break
        file.seek(size, io.SEEK_CUR)
    raise ToolwearError(_OTHER_FORMAT)


def _variables(file: IO[bytes], order: str) -> Iterator[tuple[int, int | None, int]]:
    """Where each starts, its packed size if it is packed, and the size that it states. Unpacks only tags."""
    while len(tag := file.read(8)) == 8:
        start, (kind, size) = file.tell(), struct.unpack(f"{order}II", tag)
        opening = file.read(min(size, 1024))
        opening = zlib.decompressobj().decompress(opening, 16) if kind == _COMPRESSED else tag + opening
        inner_kind, inner_size, flags_kind = struct.unpack_from(f"{order}3I", opening)
        if (inner_kind, flags_kind) != (_MATRIX, _FLAGS):
            raise ToolwearError(_DAMAGED)
        yield (start, size, 8 + inner_size) if kind == _COMPRESSED else (start - 8, None, 8 + size)
        file.seek(start + size)


def _unpacked_pieces(file: IO[bytes], start: int, packed_size: int | None, size: int) -> Iterator[bytes]:
    file.seek(start)
    unpack, left = (zlib.decompressobj().decompress, packed_size) if packed_size else (bytes, size)
    while piece := file.read(min(2**14, left)):
        left, piece = left - len(piece), unpack(piece)
        if (size := size - len(piece)) < 0:
            raise ToolwearError(_DAMAGED)
        yield piece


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
