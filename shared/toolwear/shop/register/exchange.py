"""The register as CSV files: one of tool types, and one of the tools in the machines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path

from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.core.names import name_key
from toolwear.core.register import Description, RegisterEntry, label_of
from toolwear.files.tables import Table, TableRow, read_table, write_table
from toolwear.plant.file import Plant
from toolwear.plant.tools import ToolType
from toolwear.shop.register import log, types
from toolwear.shop.register.actions import Register
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.store.database import Database
from toolwear.store.overview import ToolView, list_tools
from toolwear.store.register import read_types

MAX_ROWS = 50_000
TYPE_COLUMNS = ("tool_type", *(name for name in ToolType.model_fields if name != "name"))
TOOL_COLUMNS = ("machine", "pocket", "tool", "tool_type", "sister_group", "age_min", "as_of")
_SAME_AGE_MIN = 0.051  # ages are written to a tenth of a minute


@dataclass(frozen=True)
class ImportReport:
    types: int = 0
    tools: int = 0
    unchanged: int = 0


def export_types(database: Database) -> bytes:
    with database.read() as connection:
        known = read_types(connection, retired_too=False).values()
    lists = ("pockets", "machines")
    rows = [
        t.model_dump() | {"tool_type": t.name} | {n: ", ".join(getattr(t, n)) for n in lists} for t in known
    ]
    return write_table(TYPE_COLUMNS, rows)


def export_tools(plant: Plant, database: Database) -> bytes:
    """`as_of` dates each age, so that importing the file later makes no tool younger."""
    now = datetime.now(UTC)
    as_of = (now + timedelta(seconds=1)).replace(microsecond=0).astimezone(plant.timezone)
    with database.read() as connection:
        views = list_tools(connection, now)
    rows = [
        {name: getattr(view.life, name) for name in ("machine", "pocket", "tool_type", "sister_group")}
        | {"tool": view.life.tool if view.life.is_named else None}
        | ({} if (age_min := _age_min(view)) is None else {"age_min": round(age_min, 1), "as_of": as_of})
        for view in views
    ]
    return write_table(TOOL_COLUMNS, rows)


def import_register(register: Register, source: Path | bytes, name: str = "") -> ImportReport:
    """Takes either file, all of it or nothing. What the file leaves out stays as it is."""
    table = read_table(source, ["tool_type"], name=name)
    if len(table.rows) > MAX_ROWS:
        raise ToolwearError(f"{table.name} has more than {MAX_ROWS:,} rows. Split it.")
    of_tools = "machine" in table or "pocket" in table
    expected = TOOL_COLUMNS if of_tools else TYPE_COLUMNS
    if missing := [column for column in ("machine", "pocket") if of_tools and column not in table]:
        raise ToolwearError(f"{table.name} needs the column {missing[0]}.")
    for column in table.columns:
        if column not in expected and (
            meant := get_close_matches(column, [c for c in expected if c not in table], 1)
        ):
            raise ToolwearError(f"{table.name} has a column {column!r}. If that is {meant[0]}, rename it.")
    with register.transaction() as builder:
        return _import_tools(builder, table) if of_tools else _import_types(builder, table)


def _import_types(builder: EntryBuilder, table: Table) -> ImportReport:
    entries: list[RegisterEntry] = []
    lines: dict[str, int] = {}
    for row in table.rows:
        name = builder.type_name(row.text("tool_type"))
        if (first := lines.setdefault(name_key(name), row.line)) != row.line:
            raise row.problem("tool_type", f"is on line {first} too")
        old = builder.types.get(name)
        fields = {column: _type_field(row, column) for column in TYPE_COLUMNS[1:] if column in table}
        with _on_line(table, row):
            new = types.tool_type_from((old.model_dump() if old else {"name": name}) | fields)
            entries += builder.redefining(old, new)
    types.record_types(builder.connection, entries)
    changed = len({entry.tool_type for entry in entries})
    return ImportReport(types=changed, unchanged=len(table.rows) - changed)


def _type_field(row: TableRow, column: str) -> object:
    if column in ("pockets", "machines"):
        return row.text(column)
    return row.boolean(column) if column == "counted_only" else row.number(column)


def _import_tools(builder: EntryBuilder, table: Table) -> ImportReport:
    views = {view.life.id: view for view in list_tools(builder.connection, builder.now)}
    entries: list[RegisterEntry] = []
    lines: dict[object, int] = {}
    for row in table.rows:
        stated = {name: row.text(name) or None for name in ("tool", "tool_type", "sister_group")}
        age_min, as_of = row.number("age_min"), row.time("as_of", builder.plant.timezone)
        with _on_line(table, row):
            time = as_of if age_min is not None else None
            entry = builder.at(
                "describe", row.text("machine"), row.text("pocket"), time, age_min=age_min, **stated
            )
            for key, what in (
                ((entry.machine, entry.pocket), label_of(entry.pocket)),
                (entry.tool, entry.tool),
            ):
                if key and (first := lines.setdefault(key, row.line)) != row.line:
                    raise ToolwearError(f"{what} is on line {first} too.")
            if difference := _difference(
                builder, entry, views.get(entry.life_id or 0), "sister_group" in table
            ):
                entries.append(difference)
    log.record(builder.connection, entries)
    return ImportReport(tools=len(entries), unchanged=len(table.rows) - len(entries))


def _difference(
    builder: EntryBuilder, stated: RegisterEntry, there: ToolView | None, has_groups: bool
) -> RegisterEntry | None:
    """The entry that makes the register agree with a row."""
    if stated.life_id is None:
        return builder.as_mount(stated)
    if there is None:
        return None  # the row is about a tool that has been changed since
    life = there.life
    if stated.tool not in (None, life.tool) and (life.is_named or builder.life_of(stated.tool, builder.now)):
        return builder.as_mount(stated)
    age_min = _age_min(there)
    same_age = age_min is not None and abs((stated.age_min or 0.0) - age_min) < _SAME_AGE_MIN
    same_age |= (stated.age_min, stated.time) == (life.told_age_min, life.told_at)
    difference = replace(
        stated,
        tool=None if stated.tool == life.tool else stated.tool,
        tool_type=None if stated.tool_type == life.tool_type else stated.tool_type,
        sister_group=(stated.sister_group or "")
        if has_groups and stated.sister_group != life.sister_group
        else None,
        age_min=None if same_age else stated.age_min,
    )
    return None if difference.description == Description() else difference


def _age_min(view: ToolView) -> float | None:
    """The entered age, where the planner has not caught up with it yet."""
    entered_min, condition = view.life.told_age_min, view.condition
    return None if entered_min is None else max(entered_min, condition.cutting_min)


@contextmanager
def _on_line(table: Table, row: TableRow) -> Iterator[None]:
    try:
        yield
    except ToolwearError as error:
        raise ToolwearError(f"{table.name}, line {row.line}: {error}") from None
