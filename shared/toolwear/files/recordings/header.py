"""What the lines above a text file's samples say about its columns: names, units and rates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from toolwear.files.recordings.cells import filled_width
from toolwear.files.recordings.units import unit_named

_UNIT_AFTER = re.compile(r"[\[(]([^\[\]()]*)[\])]$|(?: / | in )(\S+)$")
_OTHER_UNIT = re.compile(r"[\[(].*[\])]|%|-|rpm|1/min|dB|Sequence|")
_UNITS_LABEL = re.compile(
    r"\W*(?:(?:y|v|vert\w*)[ _]?)?(?:units?(?:_label)?|einheit(?:en)?|unit[ée]s?)\W*", re.I
)


@dataclass(frozen=True, slots=True)
class Header:
    names: Sequence[str] = ()
    units: Sequence[str] = ()
    listed_units: Sequence[str] = ()
    """From a line such as `Unit,N,N`, which need not line up with the columns."""
    settings: Sequence[str] = ()
    """Headings that have a value below them and no samples, as lines such as `Increment=4e-05`."""


def find_header(rows: Sequence[list[str]], width: int) -> Header:
    """`rows` are the lines above the samples, and `width` is the samples'."""
    listed = next((list(filter(None, row[1:])) for row in rows if _lists_units(row)), [])
    rows = [row for row in rows if not (row[0].startswith(("sep=", "```")) or _lists_units(row))]
    for at in reversed(range(1, len(rows))):
        names, units, below = rows[at - 1], rows[at], rows[at + 1 : at + 2]
        # Further lines about each column may follow its unit: `T0 =09:12`, `dt =5 ms`.
        is_last = not below or (
            filled_width(names) >= width and all("=" in cell for cell in below[0] if cell)
        )
        if is_last and filled_width(names) >= filled_width(units) and _are_units(units[:width]):
            settings = [f"{name}={value}" for name, value in zip(names[width:], units[width:], strict=False)]
            named = width if any(re.search(r"=[+-]?\d", line) for line in settings) else None
            return Header(names[:named], [unit.strip("[]()") for unit in units], listed, settings)
    if rows and (width == 1 or 2 * filled_width(rows[-1]) >= width) and not rows[-1][0].endswith(":"):
        return Header([rows[-1][0].lstrip("#% "), *rows[-1][1:]], (), listed)
    return Header()


def unit_in(name: str) -> str:
    """`N` for `Fx [N]`, `Fx (N)`, `Fx / N` and `Fx in N`."""
    found = _UNIT_AFTER.search(name)
    return "" if not found else found[1] or (found[2] if found[2] and unit_named(found[2]) else "")


def without_unit(name: str) -> str:
    return _UNIT_AFTER.sub("", name) if unit_in(name) else name


def _lists_units(row: Sequence[str]) -> bool:
    return bool(_UNITS_LABEL.fullmatch(row[0])) and any(map(unit_named, row[1:]))


def _are_units(cells: Sequence[str]) -> bool:
    return sum(bool(_OTHER_UNIT.fullmatch(cell) or unit_named(cell)) for cell in cells) > len(cells) / 2
