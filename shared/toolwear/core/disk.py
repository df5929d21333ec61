"""Files in general: replacing one, and listing several."""

import os
import re
from pathlib import Path


def replace_file(path: Path, content: bytes, *, durable: bool) -> None:
    """What was there stays whole until the new file is complete. `durable`: even if the power fails."""
    partial = path.with_name(f".{path.name[:100]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def counting_order(name: str | Path) -> str:
    """A sort key that puts cut9 before cut10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))
