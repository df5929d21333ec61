"""What is known of machines' sensors, and whether a model fits them."""

from collections.abc import Iterable, Iterator

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import Stream, stream_of
from toolwear.life.condition import MachineSegment
from toolwear.life.segments import channel_of
from toolwear.models.bundle import Bundle
from toolwear.plant.file import Plant
from toolwear.shop.register.checks import known_name
from toolwear.shop.register.entry_builder import EntryBuilder
from toolwear.signals.channels import ChannelSpec
from toolwear.store.database import Connection
from toolwear.store.learning import latest_segments, machines_using
from toolwear.store.models import Target
from toolwear.store.register import read_types
from toolwear.store.stream import latest_events

_SEGMENTS_LOOKED_AT = 30


def known_target(connection: Connection, plant: Plant, target: Target) -> Target:
    """As the plant spells it."""
    if target.scope == "machine":
        return Target("machine", EntryBuilder(connection, plant).machine(target.name))
    types = read_types(connection, with_stock=False)
    return Target("tool_type", known_name(target.name, types, "tool type", "Add the type first."))


def declared_channels(plant: Plant, machines: Iterable[str]) -> dict[str, ChannelSpec]:
    names = set(machines)
    sources = (source for machine in plant.machines if machine.name in names for source in machine.sources)
    return {c.name: ChannelSpec(c.name, c.modality, c.kind) for source in sources for c in source.channels}


def received_channels(segments: Iterable[MachineSegment]) -> dict[str, Stream]:
    heard: dict[str, Stream] = {}
    for segment in segments:
        for name in (*map(channel_of, segment.summary.values), *segment.summary.faults):
            heard[name] = "sound" if name in segment.sound_channels else "sensors"
    return heard


def simulated_machines(connection: Connection, plant: Plant) -> set[str]:
    heard = {name for name, status in latest_events(connection).items() if status.simulated}
    return heard | {machine.name for machine in plant.machines if machine.is_simulated}


def served_streams(bundle: Bundle) -> tuple[Stream, ...]:
    """A tracker that merely follows the microphone's level must not displace a sound network."""
    return tuple(s for s in bundle.streams if s == "sensors" or s in bundle.networks) or bundle.streams


def check_fit(connection: Connection, plant: Plant, bundle: Bundle, target: Target) -> list[str]:
    """Raises ToolwearError with the cause, or returns what the user should know."""
    machines = [target.name]
    if target.scope == "tool_type":
        named = read_types(connection, with_stock=False)[target.name].machines
        machines = sorted({*machines_using(connection, target.name), *named})
    simulated = simulated_machines(connection, plant)
    remarks: list[str] = []
    # Until a tool of the type is seen, it could turn up on any machine.
    for machine in machines or [machine.name for machine in plant.machines]:
        try:
            if bundle.simulated and machine not in simulated:
                raise ToolwearError("it was trained on simulated data, and this machine is real")
            remarks += _fit(connection, plant, bundle, machine) if machines else ()
        except ToolwearError as cause:
            remedy = "`toolwear retrain` makes a model from the machine's own tools."
            raise ToolwearError(
                f"Model {bundle.version} is refused for {machine}: {cause}. {remedy}"
            ) from None
    return remarks


def _fit(connection: Connection, plant: Plant, bundle: Bundle, machine: str) -> Iterator[str]:
    declared = declared_channels(plant, [machine])
    streams = {name: stream_of(spec.modality) for name, spec in declared.items()}
    streams = streams or received_channels(latest_segments(connection, machine, _SEGMENTS_LOOKED_AT))
    if not bundle.channels:
        return
    if not streams:
        yield f"No sensor of {machine} is known yet. The agents will refuse windows that do not fit."
        return
    # The sensors, where both have them: the tracker rests on those.
    stream = max(bundle.streams, key=lambda one: (one in streams.values(), one == "sensors"))
    own = sorted(name for name in streams if streams[name] == stream)
    if not own:
        raise ToolwearError(f"it reads the {stream} stream, and this machine has only {', '.join(streams)}")
    if cause := bundle.misfit(stream, own, simulated=True):
        raise ToolwearError(cause)
    for trained in bundle.channels:
        here = declared.get(trained.name)
        if here and bundle.networks and (here.modality, here.kind) != (trained.modality, trained.kind):
            was, now = (f"{spec.modality} ({spec.kind})" for spec in (trained, here))
            raise ToolwearError(f"{here.name} was {was} in training, and is {now} here")
    if missing := [c.name for c in bundle.channels if c.modality != "sound" and c.name not in streams]:
        yield f"{machine} lacks {', '.join(missing)}. The model is less sure without."
