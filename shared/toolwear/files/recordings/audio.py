"""WAV in all its variants, FLAC and the rest of what libsndfile reads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits
from toolwear.files.recordings.packing import is_packed, open_with_size
from toolwear.files.recordings.source import Blocks, Column, OpenRecording

_WIDTHS = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "PCM_16", "ULAW", "ALAW"), ("int16", 2.0**-15)),
    **dict.fromkeys(("PCM_24", "PCM_32"), ("int32", 2.0**-31)),
    "DOUBLE": ("float64", 1.0),
}


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with ExitStack() as stack:
        opened = stack.enter_context(open_with_size(path)) if is_packed(path) else path
        try:
            yield _source_of(stack.enter_context(soundfile.SoundFile(opened)))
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
