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
from toolwear.shop.learning.feature_rates import rate_mismatch
from toolwear.shop.live_models import LiveModels
from toolwear.signals.channels import ChannelSpec
from toolwear.store.checks import database_status
from toolwear.store.database import Database
from toolwear.store.models import ModelSlot, assignments
from toolwear.store.stream import MachineStatus, latest_events
from toolwear_services.cli.doctor.findings import Finding

_REMEDIES = {
    "missing": "Connect it under that name, or train without it.",
    "type": "Correct the channel in the plant file.",
    "unit": "Set the channel's `unit` in the plant file to the model's.",
    "rate": "Sample at the training rate, or train again.",
}


def model_findings(plant: Plant, machine: Machine, channels: Sequence[ChannelSpec]) -> Iterator[Finding]:
    try:
        assigned, status = _assigned(plant, machine)
    except ToolwearError as error:
        assigned, status = [], None
        yield Finding("warning", "registry", f"Its models were not checked. {error}")
    for slot, bundle in assigned:
        is_live = slot.role == "live"
        subject = f"{'model' if is_live else 'shadow'} {bundle.version}"
        subject += f" for {slot.target}" if slot.scope == "tool_type" else ""
        if slot.stream == "sensors" and (mismatch := rate_mismatch(bundle, status)):
            yield Finding("problem" if is_live and mismatch.is_certain else "warning", subject, mismatch.text)
        if is_live:
            yield from _fit(subject, bundle, slot.stream, channels, machine)
    if not (machine.models or any(slot.role == "live" for slot, _ in assigned)):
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
        if mismatch := rate_mismatch(bundle, status):  # the gateway has another plant file, or an older one
            yield Finding("problem" if mismatch.is_certain else "warning", path.name, mismatch.text)
        for stream in bundle.streams:
            if served.setdefault(stream, path) != path:
                yield Finding(
                    "problem", path.name, f"{served[stream].name} uses the {stream} stream too. Keep one."
                )
            yield from _fit(path.name, bundle, stream, channels, machine)


def _assigned(plant: Plant, machine: Machine) -> tuple[list[tuple[ModelSlot, Bundle]], MachineStatus | None]:
    """What people have assigned to the machine or a tool type that it may hold, and its latest report."""
    if not database_status(plant.database_url).is_current:
        return [], None
    elsewhere = {
        kind.name for kind in plant.tool_types if kind.machines and machine.name not in kind.machines
    }
    with closing(Database(plant.database_url)) as database:
        with database.read() as connection:
            current, status = assignments(connection), latest_events(connection).get(machine.name)
        models = LiveModels(database)
        return [
            (one.slot, models.bundle(one.version))
            for one in current
            if one.assigned_by != PLANT_FILE
            and (
                one.slot.target == machine.name
                if one.slot.scope == "machine"
                else one.slot.target not in elsewhere
            )
        ], status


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
