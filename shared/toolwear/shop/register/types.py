"""Tool types. The latest definition applies, whether the plant file, a CSV file or a person gave it."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from toolwear.core.errors import ToolwearError
from toolwear.core.register import PLANT_FILE, RegisterEntry
from toolwear.plant.file import Plant
from toolwear.plant.tools import ToolType
from toolwear.shop.register import log
from toolwear.store import register as store
from toolwear.store.database import Connection, Database
from toolwear.store.plant_time import entry_time
from toolwear.store.tool_states import reassess_type


def tool_type_from(fields: Mapping[str, object]) -> ToolType:
    """From what somebody typed. A blank is the default; pockets and machines may be lists with commas."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    for name in ("pockets", "machines"):
        if isinstance(listed := given.get(name), str):
            given[name] = [part.strip() for part in listed.replace(";", ",").split(",") if part.strip()]
    try:
        return ToolType.model_validate(given)
    except ValidationError as error:
        problems = "; ".join(f"{e['loc'][0] if e['loc'] else 'limits'}: {e['msg']}" for e in error.errors())
        raise ToolwearError(f"The tool type is not valid. {problems}.") from None


def adopt_plant_types(plant: Plant, database: Database, *, new_only: bool = False) -> None:
    """Takes over what has changed in the plant file, so that an edit in the console outlasts a restart.

    `new_only` is for a short-lived command, whose copy of the file may be older than the planner's.
    """
    with database.write(lock=store.REGISTER_LOCK) as connection:
        entries = store.list_entries(connection, kinds=("type", "stock"), limit=None)[::-1]
        adopted = {(e.kind, e.tool_type): _content(e) for e in entries if e.author == PLANT_FILE}
        now = entry_time(connection)
        template = RegisterEntry(kind="type", time=now, author=PLANT_FILE, recorded_at=now)
        stated = [replace(template, tool_type=t.name, definition=definition_of(t)) for t in plant.tool_types]
        stated += [replace(template, kind="stock", tool_type=t.name, stock=t.stock) for t in plant.tool_types]
        if new_only:
            known = {entry.tool_type for entry in entries}
            stated = [entry for entry in stated if entry.tool_type not in known]
        record_types(connection, [e for e in stated if adopted.get((e.kind, e.tool_type)) != _content(e)])


def definition_of(tool_type: ToolType) -> dict[str, Any]:
    """All but its stock, which is counted in entries of its own."""
    return tool_type.model_dump(mode="json", exclude={"stock"}, exclude_defaults=True)


def record_types(connection: Connection, entries: Collection[RegisterEntry]) -> list[RegisterEntry]:
    added = [store.add_entry(connection, entry) for entry in entries]
    for name in {entry.tool_type for entry in added if entry.tool_type}:
        rebuild_type(connection, name)
    if added:
        _type_the_untyped(connection, added[0])
    return added


def rebuild_type(connection: Connection, name: str) -> None:
    """Stores the type as the entries that are not undone define it."""
    entries = store.list_entries(connection, kinds=("type", "stock"), tool_type=name, limit=None)
    latest = {entry.kind: entry for entry in entries[::-1] if entry.undone_at is None}
    if "type" in latest:
        count = latest.get("stock")
        fields = (latest["type"].definition or {}) | {"stock": count.stock if count else None}
        store.store_type(connection, ToolType.model_validate(fields), count.time if count else None)
    else:
        store.drop_type(connection, name)
    reassess_type(connection, name)


def _type_the_untyped(connection: Connection, cause: RegisterEntry) -> None:
    types = store.read_types(connection, with_stock=False).values()
    typed = [
        RegisterEntry(
            kind="describe",
            time=max(cause.time, life.started_at),
            author=cause.author,
            recorded_at=cause.recorded_at,
            machine=life.machine,
            pocket=life.pocket,
            tool_type=name,
        )
        for life in store.mounted_lives(connection)
        if life.tool_type is None and (name := log.type_in(types, life.machine, life.pocket))
    ]
    log.record(connection, typed)


def _content(entry: RegisterEntry) -> object:
    return entry.definition if entry.kind == "type" else entry.stock
