"""Whether a machine's models fit its sensors."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.core.register import PLANT_FILE
from toolwear.core.vocabulary import Stream, stream_of
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.models.compatibility import channel_differences, why_refused
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.shop.live_models import LiveModels
from toolwear.signals.channels import ChannelSpec
from toolwear.store.checks import database_status
from toolwear.store.database import Database
from toolwear.store.models import ModelSlot, assignments
from toolwear_services.cli.doctor.findings import Finding

_REMEDIES = {
    "missing": "Connect it under that name, or train without it.",
    "type": "Correct the channel in the plant file.",
    "unit": "Set the channel's `unit` in the plant file to the model's.",
    "rate": "Sample at the training rate, or train again.",
}


def model_findings(plant: Plant, machine: Machine, channels: Sequence[ChannelSpec]) -> Iterator[Finding]:
    try:
        promoted = _promoted(plant, machine)
    except ToolwearError as error:
        promoted = []
        yield Finding("warning", "registry", f"Its models were not checked. {error}")
    for slot, bundle in promoted:
        subject = f"model {bundle.version}" + (f" for {slot.target}" if slot.scope == "tool_type" else "")
        yield from _fit(subject, bundle, slot.stream, channels, machine)
    if not (machine.models or promoted):
        yield Finding("ok", "model", "No model is named, so tools are followed by cutting time and trend.")
    served: dict[Stream, Path] = {}
    for path in machine.models:
        try:
            bundle = load_bundle(path)
            for stream in bundle.networks:
                bundle.runner(stream)
        except ToolwearError as error:
            yield Finding("problem", path.name, f"{error} Correct the machine's `models`.")
            continue
        for stream in bundle.streams:
            if served.setdefault(stream, path) != path:
                yield Finding(
                    "problem", path.name, f"{served[stream].name} uses the {stream} stream too. Keep one."
                )
            yield from _fit(path.name, bundle, stream, channels, machine)


def _promoted(plant: Plant, machine: Machine) -> list[tuple[ModelSlot, Bundle]]:
    """What people have made live in the registry, for the machine or a tool type that it may hold."""
    if not database_status(plant.database_url).is_current:
        return []
    elsewhere = {
        kind.name for kind in plant.tool_types if kind.machines and machine.name not in kind.machines
    }
    with closing(Database(plant.database_url)) as database:
        with database.read() as connection:
            live = [one for one in assignments(connection) if one.slot.role == "live"]
        models = LiveModels(database)
        return [
            (one.slot, models.bundle(one.version))
            for one in live
            if one.assigned_by != PLANT_FILE
            and (
                one.slot.target == machine.name
                if one.slot.scope == "machine"
                else one.slot.target not in elsewhere
            )
        ]


def _fit(
    subject: str, bundle: Bundle, stream: Stream, channels: Sequence[ChannelSpec], machine: Machine
) -> Iterator[Finding]:
    own = [each for each in channels if stream_of(each.modality) == stream]
    if not own and bundle.channels:
        remedy = "Add the source, or take the model out."
        yield Finding(
            "problem" if machine.sources else "warning",
            subject,
            f"The machine has no {stream} channel. {remedy}",
        )
    elif why := why_refused(bundle, stream, [each.name for each in own], machine.is_simulated):
        remedy = "Name the channels as the model does, or train one on this machine's recordings."
        yield Finding("problem", subject, f"The model will not be used: {why}. {remedy}")
    else:
        findings = [
            Finding(
                "problem" if one.kind in ("type", "unit") else "warning",
                subject,
                f"{one.description}. {_REMEDIES[one.kind]}",
            )
            for one in channel_differences(bundle, channels)
            if one.stream == stream
        ]
        yield from findings or [Finding("ok", subject, f"It fits the {stream} stream.")]
