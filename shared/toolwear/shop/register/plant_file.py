"""What follows when the plant file drops a name or has another one.

Nothing is guessed and nothing is lost: what the file drops is retired until it comes back, and a person is
asked whether it has a new name. Only a name that plainly stands for the same thing is renamed unasked.
"""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import partial

from toolwear.core.errors import ToolwearError
from toolwear.core.names import SCOPE_IN_WORDS, Names, Scope, name_key
from toolwear.core.pocket_lists import check_pocket_lists
from toolwear.core.register import PLANT_FILE
from toolwear.plant.file import Plant
from toolwear.shop.register import names as register
from toolwear.shop.register.checks import check_type, unknown_name
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.shop.register.types import adopt_plant_types, definition_of, stated_by_file
from toolwear.store.database import Connection, Database
from toolwear.store.names import planned_machines, read_names
from toolwear.store.register import REGISTER_LOCK, read_types
from toolwear.store.stream import latest_events

SILENT_FOR_GOOD = timedelta(days=7)
SILENT_AGAIN = timedelta(hours=1)  # for a machine that was dropped, and whose gateway went on for a while


def follow_plant_file(plant: Plant, database: Database) -> None:
    """For when the planner service starts. A short-lived command may have an older copy of the file."""
    with database.read() as connection:
        known_types = read_types(connection, with_stock=False).keys()
    with database.write(lock=REGISTER_LOCK) as connection:
        _take_back_slips(connection, plant)
    adopt_plant_types(plant, database)
    with database.write(lock=REGISTER_LOCK) as connection:
        _follow_types(connection, plant, known_types)
        _follow_machines(connection, plant)


def ineffective_settings(plant: Plant, machines: Collection[str]) -> Iterator[str]:
    """Names each setting that does nothing. The known `machines` may be more than the file has.

    None stops a service, because one slip would then leave the whole plant unwatched.
    """
    lists = [(f"the tool type {one.name}", one.machines) for one in plant.tool_types]
    lists += [("the unattended hours", one.machines) for one in plant.calendar.unattended]
    for where, names in lists if plant.machines else ():
        for name in sorted(set(names).difference(machines)):
            remedy = f"Correct `machines` of {where} in the plant file, or add the machine to that file."
            yield str(unknown_name(name, machines, "machine", remedy))
    checks = [partial(check_type, tool_type) for tool_type in plant.tool_types]
    checks += [partial(check_pocket_lists, machine.tool_conditions) for machine in plant.machines]
    for check in checks:
        try:
            check()
        except ToolwearError as error:
            yield f"The plant file needs a correction. {error}"


def follow_reports(plant: Plant, database: Database, now: datetime) -> None:
    """A machine that the plant file lacks is in service while it reports."""
    with database.read() as connection:
        if not any(_by_reports(connection, plant, now)):
            return
    with database.write(lock=REGISTER_LOCK) as connection:
        for name, reports in list(_by_reports(connection, plant, now)):
            act = register.reinstate if reports else register.retire
            act(EntryBuilder(connection, plant, PLANT_FILE), "machine", name)


def _in_file(plant: Plant, names: Names, scope: Scope) -> set[str]:
    stated = plant.machines if scope == "machine" else plant.tool_types
    return {names.current(scope, one.name) for one in stated}


def retired_by_file(names: Names, scope: Scope) -> dict[str, datetime]:
    return {name: one.since for name, one in names.retired(scope).items() if one.author == PLANT_FILE}


def _kept_by_people(connection: Connection, scope: Scope) -> set[str]:
    """Those that a person has brought back, although the plant file lacks them."""
    entries = [(register.naming_of(entry), entry) for entry in register.name_entries(connection)]
    latest = {naming.name: entry for naming, entry in entries if naming.scope == scope}
    return {
        name
        for name, entry in latest.items()
        if (entry.kind, entry.author == PLANT_FILE, bool(entry.undone_at))
        in (("reinstate", False, False), ("retire", True, True))
    }


def _take_back_slips(connection: Connection, plant: Plant) -> None:
    """What the file alone has renamed or retired comes back when the file has its name again."""
    builder = partial(EntryBuilder, connection, plant, PLANT_FILE)
    for scope in SCOPE_IN_WORDS:
        stated = [one.name for one in (plant.machines if scope == "machine" else plant.tool_types)]
        for name in stated:
            names = read_names(connection)
            steps, current = list(names.renamings(scope, name)), names.current(scope, name)
            if current in retired_by_file(names, scope):
                register.reinstate(builder(), scope, current)
            if steps and all(step.author == PLANT_FILE for step in steps) and current not in stated:
                register.rename(builder(), scope, current, name)


def _follow_types(connection: Connection, plant: Plant, known_before: Collection[str]) -> None:
    names, stated = read_names(connection), stated_by_file(connection)
    in_file = _in_file(plant, names, "tool_type")
    # A type that is new, or that claims the very same pockets, cannot be another type that is merely alike.
    arrived = {
        one.name: definition_of(one, names)
        for one in plant.tool_types
        if one.name in in_file and (one.pockets or one.name not in known_before)
    }
    dropped = {name: definition for name, definition in stated.items() if name not in in_file}
    for name in _to_settle(connection, names, "tool_type", dropped) if in_file else ():
        is_alone = list(dropped.values()).count(dropped[name]) == 1
        same = [new for new, definition in arrived.items() if is_alone and definition == dropped[name]]
        _drop(connection, plant, "tool_type", name, same)


def _follow_machines(connection: Connection, plant: Plant) -> None:
    names = read_names(connection)
    in_file, known = _in_file(plant, names, "machine"), EntryBuilder(connection, plant).known("machine")
    dropped = set(names.machines(planned_machines(connection))) & known - in_file
    for name in sorted(dropped - names.retired("machine").keys()) if in_file else ():
        _drop(connection, plant, "machine", name, ())


def _to_settle(connection: Connection, names: Names, scope: Scope, dropped: Collection[str]) -> list[str]:
    return sorted(set(dropped) - names.retired(scope).keys() - _kept_by_people(connection, scope))


def _drop(connection: Connection, plant: Plant, scope: Scope, name: str, same: Collection[str]) -> None:
    builder = EntryBuilder(connection, plant, PLANT_FILE)
    in_file = _in_file(plant, builder.names, scope)
    same = [new for new in in_file if name_key(new) == name_key(name)] or same
    undone = [register.naming_of(entry) for entry in register.name_entries(connection) if entry.undone_at]
    if len(same) == 1 and not any((one.scope, one.name) == (scope, name) for one in undone):
        register.rename(builder, scope, name, *same)
    else:
        register.retire(builder, scope, name)


def _by_reports(connection: Connection, plant: Plant, now: datetime) -> Iterator[tuple[str, bool]]:
    """The machines that are to come back, and those that are to be retired."""
    builder, statuses = EntryBuilder(connection, plant), latest_events(connection, retired_too=True)
    for name, since in retired_by_file(builder.names, "machine").items():
        if name in statuses and statuses[name].time > max(since, now - SILENT_AGAIN):
            yield name, True
    missing = builder.known("machine") - _in_file(plant, builder.names, "machine")
    if plant.machines and missing - builder.names.retired("machine").keys():
        dropped = {e.machine for e in register.name_entries(connection) if e.kind == "retire"}
        for name in _to_settle(connection, builder.names, "machine", missing):
            patience = SILENT_AGAIN if name in dropped else SILENT_FOR_GOOD
            if name not in statuses or statuses[name].time < now - patience:
                yield name, False
