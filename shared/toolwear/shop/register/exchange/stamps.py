"""The last cell of an exported row, which records what the row said when it was exported.

With it, an import tells a cell that a person edited from one that the shop has overtaken. It is encoded, so
that a spreadsheet neither converts it nor reaches it with "Replace all".
"""

import base64
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from toolwear.core.numbers import possible_numbers
from toolwear.files.tables import Table, TableRow
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.store import register as store
from toolwear.store.rows import is_possible_id

STAMP = "export_stamp"
Cell = str | float | int | bool | None


class Stamp(msgspec.Struct, frozen=True, array_like=True):
    time: datetime
    last_entry: int  # with its time, this also tells one register from another
    last_entry_at: datetime
    of: int = 0  # the life, or the queue's entry
    cells: tuple[Cell, ...] = ()

    def written(self, cells: Iterable[Cell] = (), of: int = 0) -> str:
        packed = msgspec.msgpack.encode(msgspec.structs.replace(self, cells=tuple(cells), of=of))
        return base64.b64encode(packed, b"._").decode()


def stamp_now(builder: EntryBuilder) -> Stamp:
    last = store.list_entries(builder.connection, limit=1)
    return Stamp(builder.now, *((last[0].id, last[0].recorded_at) if last else (0, builder.now)))


def read_stamps(
    builder: EntryBuilder, table: Table, columns: Sequence[str] = (), keys: int = 0
) -> dict[TableRow, Stamp]:
    """Those that this register wrote. The first `keys` columns tell a row from its copies."""
    stamps = {row: _read(row, len(columns)) for row in table if row.text(STAMP)}
    ids = {stamp.last_entry for stamp in stamps.values() if is_possible_id(stamp.last_entry)}
    ours = {(entry.id, entry.recorded_at) for entry in store.read_entries(builder.connection, ids)}
    uses = Counter(stamps.values())
    return {
        row: stamp
        for row, stamp in stamps.items()
        if (stamp.last_entry, stamp.last_entry_at) in ours
        and (uses[stamp] == 1 or all(map(is_unedited, map(row.text, columns[:keys]), stamp.cells)))
    }


def is_unedited(cell: object, exported: object) -> bool:
    """Also where a spreadsheet has rounded a number, or has taken a name such as 007 for one."""
    if isinstance(cell, str) and isinstance(exported, str):
        if cell.split() == unicodedata.normalize("NFC", exported).split():
            return True
        if cell.isdigit() and exported.isdigit():
            return cell.lstrip("0") == exported.lstrip("0")
        rounding = 1e-5 if "E+" in cell else 0
        numbers = possible_numbers(cell).values(), possible_numbers(exported).values()
        return any(math.isclose(a, b, rel_tol=rounding) for a in numbers[0] for b in numbers[1])
    if isinstance(cell, float) and isinstance(exported, float):
        return math.isclose(cell, exported)
    return cell == exported or (cell in (None, "") and exported in (None, ""))


def _read(row: TableRow, cells: int) -> Stamp:
    try:
        stamp = msgspec.msgpack.decode(base64.b64decode(row.text(STAMP), b"._", validate=True), type=Stamp)
    except (ValueError, msgspec.DecodeError):
        stamp = None
    if stamp is None or len(stamp.cells) != cells or stamp.time.tzinfo is None:
        raise row.problem(STAMP, "is not as it was exported. Export again, or empty the cell for a new row")
    return stamp
