"""Making checked entries from what a person typed, inside one transaction."""

from datetime import datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.core.register import CHANGE_KINDS, EntryKind, RegisterEntry, ToolLife, label_of, plain_pocket
from toolwear.plant.file import Plant
from toolwear.plant.tools import ToolType
from toolwear.shop.register.checks import checked_entry, known_name
from toolwear.shop.register.types import definition_of
from toolwear.store import register as store
from toolwear.store.database import Connection
from toolwear.store.plant_time import entry_time
from toolwear.store.rows import is_possible_id
from toolwear.store.stream import latest_events


class EntryBuilder:
    def __init__(self, connection: Connection, plant: Plant, author: str = "") -> None:
        self.connection = connection
        self.now = entry_time(connection)
        self.plant = plant
        self._author = author

    @cached_property
    def types(self) -> dict[str, ToolType]:
        return store.read_types(self.connection)

    @cached_property
    def _machines(self) -> set[str]:
        return {machine.name for machine in self.plant.machines} | latest_events(self.connection).keys()

    def machine(self, typed: str) -> str:
        return known_name(typed, self._machines, "machine", "Add it to the plant file.")

    def pocket(self, machine: str, typed: str) -> str:
        """As the machine's controller spells it, if the pocket is known."""
        typed = typed.strip()
        if not typed:
            raise ToolwearError("Name the pocket: the tool's number or identifier in the controller.")
        plain = plain_pocket(typed)
        spellings = typed, typed.upper(), plain, label_of(plain)
        in_use = (name for name in spellings if store.lives_in_pocket(self.connection, machine, name, 1))
        return next(in_use, plain)

    def entry(self, kind: EntryKind, time: datetime | None = None, **fields: Any) -> RegisterEntry:
        entry = self._unresolved(kind, time, **fields)
        if entry.tool_type:
            name = known_name(entry.tool_type, self.types, "tool type", "Add the type first.")
            return replace(entry, tool_type=name)
        return entry

    def at(
        self, kind: EntryKind, machine: str, pocket: str, time: datetime | None, **fields: Any
    ) -> RegisterEntry:
        """An entry about a pocket, with the life that was there at the time."""
        entry = self.entry(kind, time, machine=machine, pocket=pocket, **fields)
        machine = self.machine(entry.machine)
        pocket = self.pocket(machine, entry.pocket)
        life = store.life_at(self.connection, machine, pocket, entry.time)
        return replace(entry, machine=machine, pocket=pocket, life_id=life.id if life else None)

    def about_tool(
        self, kind: EntryKind, machine: str, pocket: str, time: datetime | None, **fields: Any
    ) -> RegisterEntry:
        """A change may also be dated before the first cut of a pocket that is known by now."""
        entry = self.at(kind, machine, pocket, time, **fields)
        known = kind in CHANGE_KINDS and store.lives_in_pocket(
            self.connection, entry.machine, entry.pocket, 1
        )
        if entry.life_id is None and not known:
            where = f"{label_of(entry.pocket)} of {entry.machine}"
            raise ToolwearError(
                f"No tool is known in {where}{' at that time' if time else ''}. Mount one first."
            )
        return entry

    def as_mount(self, entry: RegisterEntry) -> RegisterEntry:
        """A tool that is known by name and not worn out goes on with its life, wherever it was."""
        entry = replace(entry, kind="mount")
        earlier = self.life_of(entry.tool, entry.time)
        if earlier is None:
            return entry
        if (earlier.ended_at is None or earlier.ended_at > entry.time) and entry.age_min != 0:
            return replace(entry, resumes=earlier.id)
        if earlier.mounted and earlier.id != entry.life_id:
            self.refuse_second_use(earlier)
        return replace(entry, tool_type=entry.tool_type or earlier.tool_type)

    def redefining(self, old: ToolType | None, new: ToolType) -> list[RegisterEntry]:
        """The entries that turn one into the other."""
        entries = []
        if old is None or definition_of(old) != definition_of(new):
            entries.append(self._unresolved("type", tool_type=new.name, definition=definition_of(new)))
        if new.stock != (old.stock if old else None):
            entries.append(self._unresolved("stock", tool_type=new.name, stock=new.stock))
        return entries

    def _unresolved(self, kind: EntryKind, time: datetime | None = None, **fields: Any) -> RegisterEntry:
        return checked_entry(
            kind=kind, time=time or self.now, author=self._author, recorded_at=self.now, **fields
        )

    def life_of(self, tool: str | None, time: datetime) -> ToolLife | None:
        lives = store.find_lives(self.connection, tool=tool) if tool else []
        return next((life for life in lives if life.started_at <= time), None)

    def mounted(self, life_id: int) -> ToolLife:
        life = store.read_lives(self.connection, [life_id]).get(life_id) if is_possible_id(life_id) else None
        if life is None or not life.mounted:
            raise ToolwearError("That tool is no longer in its machine. Look at the list again.")
        return life

    def check_name_is_free(self, entry: RegisterEntry) -> None:
        other = self.life_of(entry.tool, self.now)
        if other and other.mounted and (other.machine, other.pocket) != (entry.machine, entry.pocket):
            self.refuse_second_use(other)

    @staticmethod
    def refuse_second_use(life: ToolLife) -> None:
        where = f"{label_of(life.pocket)} of {life.machine}"
        raise ToolwearError(f"The tool {life.tool} is in {where}. Move it, or give this one another name.")
