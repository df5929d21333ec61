"""Which reader opens which file."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits
from toolwear.files.recordings.packing import format_suffix
from toolwear.files.recordings.source import OpenRecording

AUDIO_SUFFIXES = (".wav", ".flac", ".rf64", ".bwf", ".w64", ".aif", ".aiff", ".ogg", ".mp3")
_READERS = {
    **dict.fromkeys(AUDIO_SUFFIXES, "audio"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm"), "delimited"),
    ".tdms": "tdms",
    ".mat": "matlab",
    ".parquet": "parquet",
}


def is_recording(path: Path) -> bool:
    return format_suffix(path) in _READERS and not path.name.startswith(".")


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong into a ToolwearError that names the file."""
    try:
        yield
    except ToolwearError as error:
        raise ToolwearError(f"{path}: {error}") from None
    # The formats' libraries raise exceptions of every kind for a damaged file.
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ToolwearError(f"{path}: Cannot read it: {error.strerror}.") from error
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ToolwearError(
            f"{path}: It is damaged, or not in the format that its name suggests ({cause})."
        ) from error


@contextmanager
def open_recording(path: Path) -> Iterator[OpenRecording]:
    if (reader := _READERS.get(format_suffix(path))) is None:
        raise ToolwearError(
            f"{path}: A recording's name ends in one of {' '.join(_READERS)}, "
            "and then in .gz, .bz2, .xz or .zip if it is compressed."
        )
    module = importlib.import_module(f"{__package__}.{reader}")
    with errors_naming(path):
        if not path.stat().st_size:
            raise ToolwearError("It is empty.")
        if not path.is_file():
            raise ToolwearError("It is not a file.")
        with module.open_source(path) as source:
            if not source.columns:
                raise ToolwearError("It holds no samples.")
            if len(source.columns) > limits.MAX_COLUMNS:
                raise ToolwearError(f"It has over {limits.MAX_COLUMNS:,} channels.")
            yield source
