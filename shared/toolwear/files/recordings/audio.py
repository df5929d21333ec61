"""WAV in all its variants, FLAC and the rest of what libsndfile reads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits
from toolwear.files.recordings.packing import (
    check_stated_size,
    from_offset,
    is_packed,
    open_unpacked,
    open_with_size,
)
from toolwear.files.recordings.source import Blocks, Column, OpenRecording
from toolwear.files.recordings.wav import find_samples, goes_on

_SIGNATURES = (b"RIF", b"RF64", b"BW64", b"riff", b"FORM", b"fLaC", b"OggS", b"ID3", b"\xff")
_UNKNOWN_FRAMES = 2**62
_WIDTHS = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "PCM_16", "ULAW", "ALAW"), ("int16", 2.0**-15)),
    **dict.fromkeys(("PCM_24", "PCM_32"), ("int32", 2.0**-31)),
    "DOUBLE": ("float64", 1.0),
}


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with open_unpacked(path) as file:
        start, stated_bytes = find_samples(file)
    with ExitStack() as stack:
        file = stack.enter_context(
            open_with_size(path, _SIGNATURES, stated_bytes) if is_packed(path) else path.open("rb")
        )
        is_unfinished = start and goes_on(file, start + stated_bytes)
        file.seek(0)
        try:
            sound = stack.enter_context(soundfile.SoundFile(file if is_packed(path) else path))
            if is_unfinished:
                rest, layout = from_offset(file, start), (sound.samplerate, sound.channels, sound.subtype)
                sound = stack.enter_context(soundfile.SoundFile(rest, "r", *layout, "LITTLE", "RAW"))
            if sound.frames < _UNKNOWN_FRAMES:
                check_stated_size(path, 2 * sound.frames * sound.channels, limits.MAX_UNPACKED_BYTES)
            yield _source_of(sound)
        except soundfile.LibsndfileError as error:
            raise ToolwearError(f"It is damaged, or not a sound file: {error.error_string}") from None


def _source_of(file: soundfile.SoundFile) -> OpenRecording:
    dtype, scale = _WIDTHS.get(file.subtype, ("float32", 1.0))
    frames = limits.BLOCK_BYTES // (np.dtype(dtype).itemsize * file.channels)

    def blocks(positions: Sequence[int]) -> Blocks:
        while len(block := file.read(frames, dtype, always_2d=True)):
            yield [np.ascontiguousarray(block[:, position]) for position in positions]

    def seek(count: int) -> int:
        return int(file.seek(min(count, file.frames))) if file.seekable() else 0

    return OpenRecording([Column("", file.samplerate, scale=scale)] * file.channels, blocks, seek)
