"""What a gateway keeps on disk about a machine from one run to the next."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from toolwear.core.disk import replace_file
from toolwear.plant.file import Plant

log = logging.getLogger(__name__)
State = TypeVar("State", bound=msgspec.Struct)


def digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode(errors="replace") if isinstance(text, str) else text).hexdigest()[:16]


def machine_folder(plant: Plant, machine: str) -> Path:
    """The digest keeps apart names that differ only in case or punctuation."""
    readable = re.sub(r"[^A-Za-z0-9_-]", "_", machine)[:40]
    return plant.data_folder / "spool" / f"{readable}-{digest(machine)[:8]}"


def load_state(path: Path, kind: type[State]) -> State:
    """The defaults where the file is missing or damaged: nothing in it is worth stopping a gateway for."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return kind()
    except (OSError, msgspec.DecodeError) as error:
        log.warning("Cannot read %s, so the gateway starts without it: %s", path, error)
        return kind()


def save_state(path: Path, state: msgspec.Struct) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, msgspec.json.encode(state), durable=False)
    except OSError as error:
        log.warning("Cannot write %s: %s", path, error.strerror)


def read_lines(path: Path, kind: type[State]) -> Iterator[State]:
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            with suppress(msgspec.DecodeError):  # a line left incomplete by a power cut
                yield msgspec.json.decode(line, type=kind)


def append_line(path: Path, line: msgspec.Struct) -> None:
    with path.open("ab") as lines:
        lines.write(b"\n" + msgspec.json.encode(line))
