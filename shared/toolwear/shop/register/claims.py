"""Which tool type claims a pocket, and what follows when that changes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec

from toolwear.core.register import (
    PLANNER,
    RegisterEntry,
    ToolLife,
    label_of,
    plain_pocket,
    without_suffix,
)
from toolwear.plant.tools import ToolType
from toolwear.store import register as store
from toolwear.store.database import Connection
from toolwear.store.names import read_names


class DoubleClaim(msgspec.Struct, frozen=True, order=True):
    """Two types that name one pocket, where neither is the more specific."""

    pocket: str
    machine: str  # blank: every machine
    types: tuple[str, str]

    @property
    def in_words(self) -> str:
        pocket = "every pocket" if self.pocket == "*" else label_of(self.pocket)
        machine = self.machine or "every machine"
        return (
            f"The tool types {' and '.join(self.types)} both claim {pocket} of {machine}. "
            "Take the pocket from one of them, or give them different machines."
        )


def types_in_service(connection: Connection) -> list[ToolType]:
    return list(store.read_types(connection, with_stock=False, retired_too=False).values())


def type_in(types: Iterable[ToolType], machine: str, pocket: str) -> str | None:
    """The type that claims the pocket."""
    return min(_claimants(types, machine, pocket), default=None)


def double_claims(types: Iterable[ToolType]) -> set[DoubleClaim]:
    claimed = defaultdict(set)
    for one in types:
        for pocket in one.claimed_pockets:
            for machine in one.machines or [""]:
                claimed[pocket, machine].add(one.name)
    return {
        DoubleClaim(*place, (min(names), other))
        for place, names in claimed.items()
        for other in names - {min(names)}
    }


def newly_claimed(
    connection: Connection, before: Collection[ToolType]
) -> Iterator[tuple[ToolLife, str, bool]]:
    """Mounted tools whose pocket has got another type, with that type and whether the tool takes it.

    A tool keeps a type that a person gave it.
    """
    types = types_in_service(connection)
    for life in store.mounted_lives(connection):
        place = life.machine, life.pocket
        claimants = _claimants(types, *place)
        if not claimants or life.tool_type in claimants:
            continue
        name, earlier = min(claimants), type_in(before, *place)
        if life.tool_type is None:
            yield life, name, True
        elif name != earlier and _names_pocket(types, name, *place):
            yield life, name, not _typed_by_hand(connection, life)
        elif name != earlier == life.tool_type and not _typed_by_hand(connection, life):
            yield life, name, True


def next_type(
    connection: Connection, types: Collection[ToolType], old: ToolLife, entry: RegisterEntry
) -> str | None:
    """The type that has named the pocket since the old tool got its own, if any."""
    name = type_in(types, entry.machine, entry.pocket)
    if name in (None, old.tool_type) or not _names_pocket(types, name, entry.machine, entry.pocket):
        return None
    typed_by = max(old.id, _typed_by_hand(connection, old))
    definitions = store.list_entries(connection, kinds=["type"], tool_type=name, limit=None)
    then = next((e.definition or {} for e in definitions if e.id < typed_by and not e.undone_at), {})
    machines = read_names(connection).machines(then.get("machines", ()))
    was = ToolType.model_validate(then | {"name": name, "machines": machines})
    return None if _names_pocket([was], name, entry.machine, entry.pocket) else name


def _claimants(types: Iterable[ToolType], machine: str, pocket: str) -> set[str]:
    """Naming the pocket counts most, then its number alone, then naming the machine."""
    names, claims = (plain_pocket(pocket), without_suffix(pocket), "*"), defaultdict(set)
    for claim in types:
        if machine in claim.machines or not claim.machines:
            for name in claim.claimed_pockets.intersection(names):
                claims[names.index(name), not claim.machines].add(claim.name)
    return claims[min(claims)] if claims else set()


def _names_pocket(types: Iterable[ToolType], name: str | None, machine: str, pocket: str) -> bool:
    """Outright, rather than by "*"."""
    own = (t.model_copy(update={"pockets": set(t.pockets) - {"*"}}) for t in types if t.name == name)
    return bool(_claimants(own, machine, pocket))


def _typed_by_hand(connection: Connection, life: ToolLife) -> int:
    """The last entry in which a person gave it its type, or 0."""
    entries = store.entries_of_lives(connection, [life.id])
    stated = (e for e in entries if e.kind in ("mount", "describe") and e.tool_type and e.author != PLANNER)
    return max((entry.id for entry in stated), default=0)
