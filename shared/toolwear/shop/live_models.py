"""Which bundles serve a machine and its tools, according to the database."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.core.register import PLANT_FILE
from toolwear.core.vocabulary import STREAMS, Stream
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.plant.file import Plant
from toolwear.store import models as store
from toolwear.store.database import Connection, Database
from toolwear.store.models import ModelRole, ModelSlot, PinnedModels, StoredModel

_BUNDLES_IN_MEMORY = 64


class LiveModels:
    """A view of the registry as of the last `refresh`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.bundle = lru_cache(_BUNDLES_IN_MEMORY)(self._load)
        self._models: dict[str, StoredModel] = {}
        self._assigned: dict[ModelSlot, str] = {}
        self._pins: dict[tuple[str, str], PinnedModels] = {}

    def refresh(self) -> None:
        with self._database.read() as connection:
            # Models last: they are never removed, so every version named before is among them.
            self._assigned = {entry.slot: entry.version for entry in store.assignments(connection)}
            self._pins = store.pins(connection)
            self._models = store.stored_models(connection)

    def adopt(self, plant: Plant) -> None:
        """Makes the plant file's bundles live, where the file has changed. A promotion outlasts a restart."""
        named = _named_in(plant)
        with self._database.write(lock=store.MODELS_LOCK) as connection:
            known = store.stored_models(connection)
            for bundle in {b.version: b for b in named.values() if b and b.version not in known}.values():
                add_bundle(connection, bundle, PLANT_FILE)
            history = store.assignments(connection, ended_too=True)
            newest = {entry.slot: entry for entry in history}
            from_file = {entry.slot: entry for entry in history if entry.assigned_by == PLANT_FILE}
            for slot, wanted in named.items():
                before = from_file.get(slot)
                untouched = before and before is newest[slot] and before.ended_by in (None, PLANT_FILE)
                if wanted is None:
                    if before and untouched and before.ended_at is None:
                        store.assign(connection, slot, None, PLANT_FILE)
                elif not before or before.version != wanted.version or (untouched and before.ended_at):
                    store.assign(connection, slot, wanted.version, PLANT_FILE)
        self.refresh()

    def live(self, machine: str, tool_type: str | None, simulated: bool) -> dict[Stream, str]:
        """The versions that a new life begins on. A real machine never gets a simulated bundle."""
        versions = {stream: self._assignment(machine, tool_type, stream, "live") for stream in STREAMS}
        return {s: v for s, v in versions.items() if v and (simulated or not self._models[v].simulated)}

    def serving(self, machine: str, tool: str, stream: Stream) -> list[str]:
        """The versions to run on a window: the one that the tool's life uses, the live one and a shadow."""
        pin = self._pins.get((machine, tool), PinnedModels())
        versions = [
            *(version for version in pin.versions if stream in self._models[version].streams),
            self._assignment(machine, pin.tool_type, stream, "live"),
            self._assignment(machine, pin.tool_type, stream, "shadow"),
        ]
        return [version for version in dict.fromkeys(versions) if version]

    def _assignment(self, machine: str, tool_type: str | None, stream: Stream, role: ModelRole) -> str | None:
        of_type = self._assigned.get(ModelSlot("tool_type", tool_type or "", stream, role))
        return of_type or self._assigned.get(ModelSlot("machine", machine, stream, role))

    def _load(self, version: str) -> Bundle:
        with self._database.read() as connection:
            content = store.bundle_bytes(connection, version)
        if content is None:
            raise ToolwearError(f"The registry has no model {version!r}.")
        return Bundle.from_bytes(content)


def add_bundle(connection: Connection, bundle: Bundle, by: str) -> None:
    model = StoredModel(
        bundle.version, bundle.name, tuple(bundle.streams), bundle.simulated, datetime.now(UTC), by
    )
    store.add_model(connection, model, bundle.to_bytes())


def _named_in(plant: Plant) -> dict[ModelSlot, Bundle | None]:
    load = cache(load_bundle)
    named: dict[ModelSlot, Bundle | None] = {}
    for machine in plant.machines:
        for stream in STREAMS:
            paths: list[Path] = [path for path in machine.models if stream in load(path).streams]
            if len(paths) > 1:
                names = " and ".join(path.name for path in paths)
                raise ToolwearError(f"{machine.name} has two models for its {stream} stream: {names}.")
            named[ModelSlot("machine", machine.name, stream, "live")] = load(paths[0]) if paths else None
    return named
