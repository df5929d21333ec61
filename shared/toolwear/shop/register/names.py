"""Renaming, retiring and reinstating machines and tool types. Each is an entry, and can be undone."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.core.names import SCOPE_IN_WORDS, FormerName, Names, Naming, Scope
from toolwear.core.register import NAME_KINDS, PLANT_FILE, NameKind, RegisterEntry, label_of
from toolwear.life.tool_state import BEGINNING
from toolwear.plant.section import MAX_PLANT_NAME_LENGTH
from toolwear.shop.register import log, types
from toolwear.shop.register.checks import known_name, spelling_of
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.store import register as store
from toolwear.store import renaming
from toolwear.store.database import Connection
from toolwear.store.names import close_alerts, read_names, reopen_alerts, save_names
from toolwear.store.tool_states import request_updates


def rename(builder: EntryBuilder, scope: Scope, name: str, new_name: str) -> RegisterEntry:
    """Where the new name is in use already, the two histories become one."""
    connection, names, what = builder.connection, builder.names, SCOPE_IN_WORDS[scope]
    old = _current(builder, scope, name)
    others = builder.known(scope) - {old}
    new = spelling_of(new_name, others | names.renamed(scope).keys() - set(names.ever(scope, old)))
    if not 0 < len(new) <= MAX_PLANT_NAME_LENGTH:
        raise ToolwearError(f"Give the new name, in at most {MAX_PLANT_NAME_LENGTH} characters.")
    if new == old:
        raise ToolwearError(f"The {what} has the name {new} already.")
    if (owner := names.current(scope, new)) not in (new, old):
        raise ToolwearError(
            f"{new} is a former name of {owner}, and whatever still uses it means {owner}. "
            f"Choose another name, or reinstate {new} first, once no plant file uses it for {owner}."
        )
    if scope == "machine" and {old, new} <= set(names.machines(m.name for m in builder.plant.machines)):
        raise ToolwearError(
            f"The plant file names both {old} and {new}, so they are two machines. "
            f"If they are one, take {old} out of the file and restart toolwear first."
        )
    renaming.stop_other_writers(connection)
    begun = [renaming.first_mounted(connection, one) for one in (old, new)]
    shared = _shared_time(connection, old, new) if scope == "machine" else None
    entry = _record(builder, "rename", Naming(scope, old, new, joins=new in others))
    renaming.move_rows(connection, scope, old, new, entry.id)
    if scope == "machine" and begun[0] and begun[1]:
        _join_tools(connection, entry, max(begun[0], begun[1]))
    if shared:
        renaming.sum_again(connection, new, *shared)
    renaming.settle_doubles(connection, entry, scope, new)
    types.rebuild_types(connection, entry)
    return entry


def retire(builder: EntryBuilder, scope: Scope, name: str) -> RegisterEntry:
    """A person may also confirm what the plant file has retired."""
    name, what = _current(builder, scope, name), SCOPE_IN_WORDS[scope]
    earlier = builder.names.retired(scope).get(name)
    if earlier and earlier.author != PLANT_FILE:
        raise ToolwearError(f"The {what} {name} is retired already.")
    if scope == "tool_type" and builder.author != PLANT_FILE:
        cutting = [life for life in store.lives_in_service(builder.connection) if life.tool_type == name]
        if cutting:
            places = ", ".join(sorted(f"{life.machine} {label_of(life.pocket)}" for life in cutting)[:10])
            raise ToolwearError(
                f"Tools of the type {name} are still mounted: {places}. "
                "Give them another type or take them out first, or rename the type."
            )
    return _record(builder, "retire", Naming(scope, name))


def reinstate(builder: EntryBuilder, scope: Scope, name: str) -> RegisterEntry:
    """Brings back what was retired, or frees a former name for another machine or type."""
    former = [one for its_scope, one in builder.names.former if its_scope == scope]
    entry = _record(
        builder, "reinstate", Naming(scope, known_name(name, former, f"retired {SCOPE_IN_WORDS[scope]}"))
    )
    types.follow_claims(builder.connection, [entry])
    return entry


def undo(connection: Connection, entry: RegisterEntry) -> None:
    """For an entry that has just been marked as undone."""
    naming = naming_of(entry)
    scope, old, new = naming.scope, naming.name, naming.new_name
    for later in name_entries(connection)[::-1]:
        other = naming_of(later)
        related = other.scope == scope and {old, new or old} & {other.name, other.new_name}
        if related and later.id > entry.id and not later.undone_at:
            raise ToolwearError(f"Entry {later.id} has changed that name since. Undo that entry first.")
    if new:
        renaming.stop_other_writers(connection)
        is_one = not naming.joins and not renaming.has_other_captures(connection, entry.id, new)
        if is_one or _names_after(name_entries(connection)).current(scope, new) == old:
            renaming.move_rows(connection, scope, new, old, None)
        else:
            _part(connection, entry, scope, old, new)
    _take_effect(connection)
    types.rebuild_types(connection, entry)


def name_entries(connection: Connection) -> list[RegisterEntry]:
    """Oldest first, undone ones too."""
    return store.list_entries(connection, kinds=NAME_KINDS, limit=None)[::-1]


def naming_of(entry: RegisterEntry) -> Naming:
    return msgspec.convert(entry.definition, Naming)


def _current(builder: EntryBuilder, scope: Scope, typed: str) -> str:
    name = known_name(
        typed, builder.known(scope) | builder.names.renamed(scope).keys(), SCOPE_IN_WORDS[scope]
    )
    if (current := builder.names.current(scope, name)) != name:
        raise ToolwearError(f"{name} has been renamed to {current} already.")
    return name


def _record(builder: EntryBuilder, kind: NameKind, naming: Naming) -> RegisterEntry:
    # Only a new name is checked: a known one may be anything that a gateway has sent.
    entry = builder.unresolved(
        kind, None, definition=msgspec.to_builtins(naming), **{naming.scope: naming.new_name or ""}
    )
    entry = replace(entry, **{naming.scope: naming.new_name or naming.name})
    entry = store.add_entry(builder.connection, entry)
    _take_effect(builder.connection)
    return entry


def _take_effect(connection: Connection) -> None:
    before, after = read_names(connection), _names_after(name_entries(connection))
    save_names(connection, after.former.values())
    was, now = before.retired("machine"), after.retired("machine")
    for name in was.keys() - now.keys():
        reopen_alerts(connection, was[name])
        # What it cut meanwhile has not been judged.
        mounted = store.mountings_since(connection, [name], was[name].since)
        request_updates(connection, {mounting.life_id: was[name].since for mounting in mounted})
    for name in now.keys() - was.keys():
        close_alerts(connection, now[name])


def _names_after(entries: list[RegisterEntry]) -> Names:
    former: dict[tuple[Scope, str], FormerName] = {}

    def free(scope: Scope, name: str) -> None:
        """The names that led to it go on to where it led."""
        if (freed := former.pop((scope, name), None)) and freed.renamed_to:
            for key, one in former.items():
                if (one.scope, one.renamed_to) == (scope, name):
                    former[key] = replace(one, renamed_to=freed.renamed_to)

    for entry in (entry for entry in entries if not entry.undone_at):
        naming = naming_of(entry)
        scope, name, new = naming.scope, naming.name, naming.new_name
        earlier = former.get((scope, name))
        made = FormerName(scope, name, new, entry.id, entry.author, entry.time)
        if entry.kind == "reinstate":
            free(scope, name)
        elif new is None:
            former[scope, name] = replace(made, since=earlier.since) if earlier else made
        else:
            if (taken := former.get((scope, new))) and taken.renamed_to:
                free(scope, new)
            if earlier and not naming.joins:  # it stays retired
                former[scope, new] = replace(earlier, name=new)
            former[scope, name] = made
    return Names(former.values())


def _shared_time(connection: Connection, *machines: str) -> tuple[datetime, datetime] | None:
    """From the later one's first cut, for as long as both have cut."""
    spans = [span for machine in machines if (span := renaming.cutting_span(connection, machine))]
    if len(spans) < len(machines):
        return None
    start = max(first for first, _ in spans)
    return start, max(start, min(last for _, last in spans))


def _join_tools(connection: Connection, entry: RegisterEntry, since: datetime) -> None:
    """A tool that was found under one name is the tool that the other name had in that pocket."""
    found = [life.id for life in renaming.lives_since(connection, entry.machine, since)]
    log.replay(connection, {entry.machine}, since)
    gone = set(found) - store.read_lives(connection, found).keys()
    successors = {one.id: one.life_id for one in store.read_entries(connection, gone) if one.life_id}
    renaming.follow_lives(connection, entry.id, successors)
    log.replay(connection, {entry.machine}, since)  # a mount may now resume one of those


def _part(connection: Connection, entry: RegisterEntry, scope: Scope, old: str, new: str) -> None:
    renaming.restore_rows(connection, entry.id)
    if scope == "machine":
        renaming.part_captures(connection, entry.id, old, new)
        log.replay(connection, {old, new}, BEGINNING)
        shared = _shared_time(connection, old, new)
        for machine in (old, new):
            if span := renaming.cutting_span(connection, machine):
                renaming.sum_again(connection, machine, span[0], span[0])
            if shared:
                renaming.sum_again(connection, machine, *shared)
    else:
        renaming.restore_descriptions(connection, old, new)
        log.replay(connection, renaming.machines_of_type(connection, new), entry.time)
