"""Which bundles serve a machine and its tools, according to the database."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.core.names import Names
from toolwear.core.register import PLANT_FILE
from toolwear.core.vocabulary import STREAMS, Stream
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.shop.named_plant import as_named_now
from toolwear.store import models as store
from toolwear.store.database import Connection, Database
from toolwear.store.models import Assignment, ModelRole, ModelSlot, PinnedModels, StoredModel
from toolwear.store.names import read_names

_BUNDLES_IN_MEMORY = 64
_log = logging.getLogger(__name__)


class LiveModels:
    """A view of the registry as of the last `refresh`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.bundle = lru_cache(_BUNDLES_IN_MEMORY)(self._load)
        self._models: dict[str, StoredModel] = {}
        self._assigned: dict[ModelSlot, str] = {}
        self._pins: dict[tuple[str, str], PinnedModels] = {}
        self._names = Names()

    def refresh(self) -> None:
        with self._database.read() as connection:
            # Models last: they are never removed, so every version named before is among them.
            self._assigned = {entry.slot: entry.version for entry in store.assignments(connection)}
            self._names = read_names(connection)
            self._pins = store.pins(connection)
            self._models = store.stored_models(connection)

    def adopt(self, plant: Plant) -> None:
        """Makes the plant file's bundles live, where the file has changed. A promotion outlasts a restart."""
        files = {path: _read(path) for path in {path for one in plant.machines for path in one.models}}
        bundles = {file.version: file for file in files.values() if isinstance(file, Bundle)}
        with self._database.write(lock=store.MODELS_LOCK) as connection:
            for version in sorted(bundles.keys() - store.stored_models(connection).keys()):
                add_bundle(connection, bundles[version], PLANT_FILE)
            history = store.assignments(connection, ended_too=True)
            newest = {entry.slot: entry for entry in history}
            from_file = {entry.slot: entry for entry in history if entry.assigned_by == PLANT_FILE}
            machines = as_named_now(plant, read_names(connection)).machines
            for slot, wanted in _named_in(machines, files, from_file).items():
                before = from_file.get(slot)
                untouched = before and before is newest[slot] and before.ended_by in (None, PLANT_FILE)
                if wanted is None:
                    if before and untouched and before.ended_at is None:
                        store.assign(connection, slot, None, PLANT_FILE)
                elif not before or before.version != wanted or (untouched and before.ended_at):
                    store.assign(connection, slot, wanted, PLANT_FILE)
        self.refresh()

    def live(self, machine: str, tool_type: str | None, simulated: bool) -> dict[Stream, str]:
        """The versions that a new life begins on. A real machine never gets a simulated bundle."""
        versions = {stream: self._assignment(machine, tool_type, stream, "live") for stream in STREAMS}
        return {s: v for s, v in versions.items() if v and (simulated or not self._models[v].simulated)}

    def serving(self, machine: str, tool: str, stream: Stream) -> list[str]:
        """The versions to run on a window: the one that the tool's life uses, the live one and a shadow."""
        machine = self._names.current("machine", machine)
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


def _read(path: Path) -> Bundle | ToolwearError:
    try:
        return load_bundle(path)
    except ToolwearError as error:
        return error


def _named_in(
    machines: Sequence[Machine],
    files: Mapping[Path, Bundle | ToolwearError],
    from_file: Mapping[ModelSlot, Assignment],
) -> dict[ModelSlot, str | None]:
    """For a file that cannot be read, the version that it gave its machines before."""
    named: dict[ModelSlot, str | None] = {}
    lost: dict[str, frozenset[Path]] = {}
    stored: dict[frozenset[Path], dict[Stream, str]] = {}
    for machine in machines:
        read = {path: file for path in machine.models if isinstance(file := files[path], Bundle)}
        lost[machine.name] = frozenset(machine.models).difference(read)
        for stream in STREAMS:
            paths = [path for path in machine.models if path in read and stream in read[path].streams]
            if len(paths) > 1:
                names = " and ".join(path.name for path in paths)
                raise ToolwearError(f"{machine.name} has two models for its {stream} stream: {names}.")
            slot = ModelSlot("machine", machine.name, stream, "live")
            named[slot] = read[paths[0]].version if paths else None
            before = from_file.get(slot)
            if not paths and lost[machine.name] and before and before.ended_by != PLANT_FILE:
                named[slot] = stored.setdefault(lost[machine.name], {})[stream] = before.version
    for paths_lost in set(lost.values()) - {frozenset()}:
        causes, versions = (
            " ".join(str(files[path]) for path in sorted(paths_lost)),
            stored.get(paths_lost, {}),
        )
        if len(set(versions.values())) < len(paths_lost):
            raise ToolwearError(causes)
        names = " and ".join(sorted(set(versions.values())))
        _log.warning("%s Until then, the database's copy of %s is used.", causes, names)
    # A new machine may name the same files as an old one.
    return {slot: v or stored.get(lost[slot.target], {}).get(slot.stream) for slot, v in named.items()}
