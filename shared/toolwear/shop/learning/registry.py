"""What people do to the model registry. Each action is one transaction, and returns messages for them."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.models.bundle import Bundle
from toolwear.plant.file import Plant
from toolwear.shop.learning.machines import check_fit, known_target, served_streams
from toolwear.shop.live_models import add_bundle
from toolwear.shop.register.checks import checked_author
from toolwear.store import models as store
from toolwear.store.database import Connection, Database
from toolwear.store.learning import delete_states, running_versions
from toolwear.store.models import MODELS_LOCK, Assignment, ModelRole, ModelSlot, Target
from toolwear.store.tool_states import NEVER, request_updates


class Registry:
    def __init__(self, plant: Plant, database: Database, author: str) -> None:
        self.plant, self.database, self._author = plant, database, checked_author(author)

    def add(self, bundle: Bundle) -> None:
        """Adding the same model again changes nothing."""
        _start_networks(bundle)
        with self.database.write(lock=MODELS_LOCK) as connection:
            add_bundle(connection, bundle, self._author)

    def assign(
        self,
        version: str,
        targets: Iterable[Target],
        role: ModelRole,
        note: str = "",
        running_too: bool = False,
    ) -> list[str]:
        """`running_too` also takes the tools in use off the live model that this one replaces."""
        with self.database.write(lock=MODELS_LOCK) as connection:
            bundle = _stored_bundle(connection, version)
            known = [known_target(connection, self.plant, target) for target in targets]
            return [
                line
                for target in known
                for line in self._assign_one(connection, bundle, target, role, note, running_too)
            ]

    def promote(self, version: str) -> list[str]:
        """Makes it live wherever it is a shadow."""
        with self.database.write(lock=MODELS_LOCK) as connection:
            bundle = _stored_bundle(connection, version)
            notes = {one.slot.place: one.note for one in _shadowing(connection, bundle.version)}
            return [
                line
                for t, note in notes.items()
                for line in self._assign_one(connection, bundle, t, "live", note)
            ]

    def stop_shadow(self, version: str) -> list[str]:
        with self.database.write(lock=MODELS_LOCK) as connection:
            shadows = _shadowing(connection, _whole_version(connection, version))
            for shadow in shadows:
                store.assign(connection, shadow.slot, None, self._author)
        return list({f"Model {one.version} no longer shadows {one.slot.place}.": None for one in shadows})

    def roll_back(
        self, targets: Iterable[Target], running_too: bool = False, expected: str | None = None
    ) -> list[str]:
        """Takes back each target's latest live model; each call goes one further back.

        `expected` is the version that the person was looking at, so that a second tap changes nothing.
        """
        with self.database.write(lock=MODELS_LOCK) as connection:
            known = dict.fromkeys(known_target(connection, self.plant, target) for target in targets)
            return [
                line
                for target in known
                for line in self._roll_back_one(connection, target, running_too, expected)
            ]

    def _roll_back_one(
        self, connection: Connection, target: Target, running_too: bool, expected: str | None
    ) -> list[str]:
        history = _live_history(store.assignments(connection, ended_too=True), target)
        current = [one for one in history if one.ended_at is None and expected in (None, one.version)]
        if not current:
            raise ToolwearError(f"There is no {'such ' * bool(expected)}live model on {target} to roll back.")
        version, lines = current[-1].version, []
        for slot in (one.slot for one in current if one.version == version):
            before = _one_before([one for one in history if one.slot == slot])
            back, note = (before.version, before.note) if before else (None, "")
            store.assign(connection, slot, back, self._author, "rolled back", note)
            now = f"{back} is live again" if back else "it has no model of its own"
            lines.append(f"Model {version} is rolled back on {target}: {now}.")
        return [*dict.fromkeys(lines), *_update_running_lives(connection, target, [version] * running_too)]

    def _assign_one(
        self,
        connection: Connection,
        bundle: Bundle,
        target: Target,
        role: ModelRole,
        note: str,
        running_too: bool = False,
    ) -> list[str]:
        remarks, version = check_fit(connection, self.plant, bundle, target, role), bundle.version
        held = {one.slot: one.version for one in store.assignments(connection)}
        slots = [ModelSlot(target.scope, target.name, stream, role) for stream in served_streams(bundle)]
        if all(held.get(replace(slot, role="live")) == version for slot in slots):
            return [f"Model {version} is live on {target} already."]
        for slot in slots:
            if held.get(slot) != version:
                store.assign(connection, slot, version, self._author, note=note)
            if role == "live" and held.get(shadow := replace(slot, role="shadow")) == version:
                store.assign(connection, shadow, None, self._author, "promoted")
        if role == "shadow":
            return [f"Model {version} shadows {target}: it is scored, but not used for advice.", *remarks]
        if target.scope == "machine" and any(s.scope == "tool_type" and s.role == role for s in held):
            remarks.append("Tool types with a model of their own keep it.")
        withdrawn = {held[slot] for slot in slots if running_too and slot in held} - {version}
        running = _update_running_lives(connection, target, withdrawn)
        return [f"Model {version} is live on {target}.", *running, *remarks]


def roll_back_goals(everything: Sequence[Assignment], target: Target, version: str) -> list[str]:
    """The versions that rolling this one back makes live. Empty, if it would leave no model."""
    history = _live_history(everything, target)
    slots = [one.slot for one in history if one.ended_at is None and one.version == version]
    before = (_one_before([one for one in history if one.slot == slot]) for slot in slots)
    return list(dict.fromkeys(one.version for one in before if one))


def rolled_back_on(everything: Sequence[Assignment], version: str) -> list[Target]:
    """Where the last that happened to this model was a roll-back."""
    last = {one.slot.place: one for one in everything if (one.version, one.slot.role) == (version, "live")}
    return [target for target, one in last.items() if one.ended_as == "rolled back"]


def _live_history(everything: Sequence[Assignment], target: Target) -> list[Assignment]:
    return [one for one in everything if (one.slot.place, one.slot.role) == (target, "live")]


def _update_running_lives(
    connection: Connection, target: Target, withdrawn: Collection[str] = ()
) -> list[str]:
    """A life that has cut stays on its bundles, so that its curve has no jump in it.

    One on no model, or on one that is `withdrawn`, is recomputed from its first segment.
    """
    running = running_versions(connection, target)
    leaving = [life_id for life_id, versions in running.items() if set(withdrawn) & set(versions)]
    moving = [life_id for life_id, versions in running.items() if not versions] + leaving
    delete_states(connection, leaving)
    request_updates(connection, dict.fromkeys(moving, NEVER))
    staying = len(running) - len(moving)
    lines = {
        f"Tools in use whose wear is recomputed from the start of their life: {len(moving)}.": moving,
        f"Tools in use that finish on the model they began on: {staying}.": staying,
    }
    return [line for line, any_ in lines.items() if any_]


def _one_before(history: Sequence[Assignment]) -> Assignment | None:
    """What a roll-back returns to: never a model that was itself rolled back or removed."""
    stack: list[Assignment] = []
    is_return = False
    for one in history:
        if not is_return:
            stack.append(one)
        if one.ended_as == "removed":
            stack.clear()
        elif one.ended_as == "rolled back":
            stack.pop()
        is_return = one.ended_as == "rolled back" and bool(stack)
    return stack[-2] if len(stack) > 1 else None


def _shadowing(connection: Connection, version: str) -> list[Assignment]:
    if found := [a for a in store.assignments(connection) if (a.version, a.slot.role) == (version, "shadow")]:
        return found
    raise ToolwearError(f"Model {version} is not a shadow anywhere. `toolwear models assign` makes it live.")


def _whole_version(connection: Connection, typed: str) -> str:
    """The first four characters are enough."""
    start = typed.strip().lower()
    found = [version for version in store.stored_models(connection) if version.startswith(start)]
    if len(start) < 4 or len(found) != 1:
        raise ToolwearError(f"{typed!r} is not one model's version. `toolwear models list` shows them.")
    return found[0]


def _stored_bundle(connection: Connection, typed: str) -> Bundle:
    version = _whole_version(connection, typed)
    try:
        return _start_networks(Bundle.from_bytes(store.bundle_bytes(connection, version) or b""))
    except ToolwearError as error:
        raise ToolwearError(f"Model {version} is refused. {error}") from error


def _start_networks(bundle: Bundle) -> Bundle:
    """Raises for a network that no agent could run."""
    for stream in bundle.networks:
        bundle.runner(stream)
    return bundle
