"""Tool types. The latest definition applies, whether the plant file, a CSV file or a person gave it."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from toolwear.core.names import Names
from toolwear.core.register import PLANT_FILE, RegisterEntry
from toolwear.core.validation import invalid
from toolwear.plant.file import Plant
from toolwear.plant.tools import ToolType
from toolwear.shop.register import log
from toolwear.store import register as store
from toolwear.store.database import Connection, Database
from toolwear.store.names import read_names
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
        raise invalid(error.errors()) from None


def adopt_plant_types(plant: Plant, database: Database, *, new_only: bool = False) -> None:
    """Takes over what has changed in the plant file, so that an edit in the console outlasts a restart.

    `new_only` is for a short-lived command, whose copy of the file may be older than the planner's.
    """
    with database.write(lock=store.REGISTER_LOCK) as connection:
        entries = store.list_entries(connection, kinds=("type", "stock"), limit=None)[::-1]
        names = read_names(connection)
        adopted = {(e.kind, e.tool_type): _content(e, names) for e in entries if e.author == PLANT_FILE}
        now = entry_time(connection)
        template = RegisterEntry(kind="type", time=now, author=PLANT_FILE, recorded_at=now)
        # Where the file has both a former name and the current one, the current one holds.
        in_file = sorted(plant.tool_types, key=lambda one: ("tool_type", one.name) not in names.former)
        stated = []
        for name, one in {names.current("tool_type", one.name): one for one in in_file}.items():
            stated.append(replace(template, tool_type=name, definition=definition_of(one, names)))
            stated.append(replace(template, kind="stock", tool_type=name, stock=one.stock))
        if new_only:
            known = {entry.tool_type for entry in entries}
            stated = [entry for entry in stated if entry.tool_type not in known]
        changed = [e for e in stated if adopted.get((e.kind, e.tool_type)) != _content(e, names)]
        record_types(connection, sorted(changed, key=lambda entry: entry.kind == "stock"))


def definition_of(tool_type: ToolType, names: Names) -> dict[str, Any]:
    """All but its name, which may change, and its stock, which is counted in entries of its own."""
    tool_type = tool_type.model_copy(update={"machines": names.machines(tool_type.machines)})
    return tool_type.model_dump(mode="json", exclude={"name", "stock"}, exclude_defaults=True)


def stated_by_file(connection: Connection) -> dict[str, object]:
    """The plant file's latest definition of each type that it has ever had."""
    names, entries = read_names(connection), store.list_entries(connection, kinds=["type"], limit=None)
    stated = (entry for entry in entries[::-1] if entry.author == PLANT_FILE and not entry.undone_at)
    return {entry.tool_type or "": _content(entry, names) for entry in stated}


def record_types(connection: Connection, entries: Collection[RegisterEntry]) -> list[RegisterEntry]:
    added = [store.add_entry(connection, entry) for entry in entries]
    for name in {entry.tool_type for entry in added if entry.tool_type}:
        rebuild_type(connection, name)
    if added:
        type_the_untyped(connection, added[0])
    return added


def rebuild_type(connection: Connection, name: str) -> None:
    """Stores the type as the entries that are not undone define it."""
    entries = store.list_entries(connection, kinds=("type", "stock"), tool_type=name, limit=None)
    names, latest, from_file = read_names(connection), dict[str, RegisterEntry](), dict[str, object]()
    for entry in entries[::-1]:
        repeats = False  # as the plant file's entries for a new name do, which are no new count or edit
        if entry.author == PLANT_FILE:
            repeats = entry.kind in latest and from_file.get(entry.kind) == _content(entry, names)
            from_file[entry.kind] = _content(entry, names)
        if not (entry.undone_at or repeats):
            latest[entry.kind] = entry
    if "type" in latest:
        count = latest.get("stock")
        fields = definition_of(_defined(latest["type"]), names) | {"stock": count.stock if count else None}
        store.store_type(connection, ToolType(name=name, **fields), count.time if count else None)
    else:
        store.drop_type(connection, name)
    reassess_type(connection, name)


def rebuild_types(connection: Connection, cause: RegisterEntry) -> None:
    """After names have changed, of types or of the machines that they name."""
    defined = {entry.tool_type or "" for entry in store.list_entries(connection, kinds=["type"], limit=None)}
    for name in defined | store.read_types(connection, with_stock=False).keys():
        rebuild_type(connection, name)
    type_the_untyped(connection, cause)


def type_the_untyped(connection: Connection, cause: RegisterEntry) -> None:
    types = store.read_types(connection, with_stock=False, retired_too=False).values()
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


def _defined(entry: RegisterEntry) -> ToolType:
    return ToolType.model_validate((entry.definition or {}) | {"name": entry.tool_type})


def _content(entry: RegisterEntry, names: Names) -> object:
    return definition_of(_defined(entry), names) if entry.kind == "type" else entry.stock
