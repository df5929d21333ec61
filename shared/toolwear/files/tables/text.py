"""Encodings and column names."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from toolwear.core.errors import ToolwearError
from toolwear.files.tables.numbers import possible_numbers

SEPARATORS = "\t;,|"
_TOTALS = ("total", "totals", "sum", "summe", "gesamt")


def encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=20, preemptive_behaviour=False
    )
    if not matches:
        raise ToolwearError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    # Nearly any bytes are valid Windows-1252, so it comes last however likely it looks.
    return min((match.encoding for match in matches), key="cp1252".__eq__)


def snake_case(header: str) -> str:
    """`Wear (µm)` gives `wear_um`."""
    plain = unicodedata.normalize("NFKC", header).casefold().replace("\N{GREEK SMALL LETTER MU}", "u")
    return ".".join("_".join(re.findall(r"[^\W_]+", part)) for part in plain.split(".")).strip(".")


@lru_cache(maxsize=16384)
def name_key(header: str) -> str:
    """Equal for names that differ only in case, spacing and punctuation."""
    return snake_case(header).replace("_", "")


def is_total(cells: Sequence[str]) -> bool:
    """The row of sums that a spreadsheet's user adds below the data."""
    label, *sums = [cell.strip() for cell in cells if cell.strip()] or [""]
    return name_key(label[:20]) in _TOTALS and bool(sums) and all(map(possible_numbers, sums))
