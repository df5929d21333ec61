"""Stored bundles, and where each is used."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

import msgspec
from sqlalchemy import Connection, insert, select, update

from toolwear.core.names import Scope
from toolwear.core.vocabulary import Stream
from toolwear.store.database import allow_for_upload, upsert
from toolwear.store.model_tables import model_assignments, model_pins, models
from toolwear.store.rows import fetch, record_from

ModelRole = Literal["live", "shadow"]
Ending = Literal["replaced", "removed", "promoted", "rolled back"]

MODELS_LOCK = "models"


class StoredModel(msgspec.Struct, frozen=True):
    version: str
    name: str
    streams: tuple[Stream, ...]
    simulated: bool
    added_at: datetime
    added_by: str


class Target(msgspec.Struct, frozen=True):
    """What a model is trained for and assigned to."""

    scope: Scope
    name: str

    def __str__(self) -> str:
        return f"{self.scope.replace('_', ' ')} {self.name}"


class ModelSlot(msgspec.Struct, frozen=True):
    """A place that holds one bundle at a time."""

    scope: Scope
    target: str
    stream: Stream
    role: ModelRole

    @property
    def place(self) -> Target:
        return Target(self.scope, self.target)


class Assignment(msgspec.Struct, frozen=True):
    slot: ModelSlot
    version: str
    assigned_at: datetime
    assigned_by: str
    note: str
    ended_at: datetime | None
    ended_by: str | None
    ended_as: Ending | None


class PinnedModels(msgspec.Struct, frozen=True):
    tool_type: str | None = None
    versions: tuple[str, ...] = ()


def add_model(connection: Connection, model: StoredModel, bundle: bytes) -> None:
    row = {**msgspec.structs.asdict(model), "bundle": bundle}
    allow_for_upload(connection, len(bundle))
    connection.execute(upsert(connection, models).on_conflict_do_nothing(), row)


def stored_models(connection: Connection) -> dict[str, StoredModel]:
    query = select(*(models.c[name] for name in StoredModel.__struct_fields__)).order_by(models.c.added_at)
    return {model.version: model for model in fetch(connection, StoredModel, query)}


def bundle_bytes(connection: Connection, version: str) -> bytes | None:
    content: bytes | None = connection.scalar(select(models.c.bundle).where(models.c.version == version))
    return content


def assignments(connection: Connection, ended_too: bool = False) -> list[Assignment]:
    """Oldest first."""
    query = select(model_assignments).order_by(model_assignments.c.id)
    if not ended_too:
        query = query.where(model_assignments.c.ended_at.is_(None))
    rows = connection.execute(query).mappings()
    return [record_from({**row, "slot": record_from(row, ModelSlot)}, Assignment) for row in rows]


def assign(
    connection: Connection,
    slot: ModelSlot,
    version: str | None,
    by: str,
    ending: Ending | None = None,
    note: str = "",
) -> None:
    """Ends the slot's assignment, and begins the next unless `version` is None."""
    now, table, place = datetime.now(UTC), model_assignments, msgspec.structs.asdict(slot)
    end = {"ended_at": now, "ended_by": by, "ended_as": ending or ("replaced" if version else "removed")}
    connection.execute(update(table).filter_by(**place, ended_at=None).values(end))
    if version is not None:
        begin = {"version": version, "assigned_at": now, "assigned_by": by, "note": note}
        connection.execute(insert(table).values(place | begin))


def pin_models(
    connection: Connection, machine: str, tool: str, tool_type: str | None, versions: Iterable[str]
) -> None:
    """`tool` is the controller's raw identifier."""
    pin = {"tool_type": tool_type, "versions": sorted(set(versions))}
    statement = upsert(connection, model_pins).values(machine=machine, tool=tool, **pin)
    connection.execute(statement.on_conflict_do_update(index_elements=list(model_pins.primary_key), set_=pin))


def pins(connection: Connection) -> dict[tuple[str, str], PinnedModels]:
    rows = connection.execute(select(model_pins))
    return {(row.machine, row.tool): PinnedModels(row.tool_type, tuple(row.versions)) for row in rows}
