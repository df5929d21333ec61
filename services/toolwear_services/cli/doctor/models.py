"""Whether a machine's models fit its sensors."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from toolwear.core.errors import ToolwearError
from toolwear.core.register import PLANT_FILE
from toolwear.core.vocabulary import Stream, stream_of
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.shop.live_models import LiveModels
from toolwear.signals.channels import ChannelSpec
from toolwear.store.checks import database_status
from toolwear.store.database import Database
from toolwear.store.models import ModelSlot, assignments
from toolwear_services.cli.doctor.findings import Finding

_RATE_TOLERANCE = 0.02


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
        yield Finding("ok", "model", "None is named: tools are followed by cutting time and signal trend.")
    served: dict[Stream, Path] = {}
    for path in machine.models:
        try:
            bundle = load_bundle(path)
            for stream in bundle.networks:
                bundle.runner(stream)
        except ToolwearError as error:
            yield Finding("problem", path.name, f"{error} Mend the machine's `models`.")
            continue
        for stream in bundle.streams:
            if served.setdefault(stream, path) != path:
                yield Finding(
                    "problem", path.name, f"{served[stream].name} reads the {stream} stream too. Keep one."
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
        library = LiveModels(database)
        return [
            (one.slot, library.bundle(one.version))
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
    elif why := bundle.misfit(stream, [each.name for each in own], machine.is_simulated):
        remedy = "Name the channels as the model does, or train one on this machine's recordings."
        yield Finding("problem", subject, f"The model will not be used: {why}. {remedy}")
    else:
        differences = list(_differences(subject, bundle, stream, own))
        yield from differences or [Finding("ok", subject, f"It fits the {stream} stream.")]


def _differences(
    subject: str, bundle: Bundle, stream: Stream, own: Sequence[ChannelSpec]
) -> Iterator[Finding]:
    by_name = {each.name: each for each in own}
    for trained in (each for each in bundle.channels if stream_of(each.modality) == stream):
        trained_hz = bundle.card.trained_rates_hz.get(trained.name, trained.rate_hz or bundle.card.rate_hz)
        live = by_name.get(trained.name, own[0] if stream == "sound" else None)
        if live is None:
            remedy = "Connect it under that name, or train without it."
            yield Finding(
                "warning",
                subject,
                f"It was trained with {trained.name} too, and is less sure without. {remedy}",
            )
        elif (live.modality, live.kind) != (trained.modality, trained.kind):
            was, now = (f"{each.modality} ({each.kind})" for each in (trained, live))
            yield Finding(
                "problem", subject, f"{live.name} was {was} in training and is {now} here. Mend the channel."
            )
        elif live.kind == "waveform" and live.rate_hz and trained_hz:
            ratio = live.rate_hz / trained_hz
            # Sound is always resampled, so a higher rate does it no harm.
            if ratio < 1 - _RATE_TOLERANCE or (ratio > 1 + _RATE_TOLERANCE and stream != "sound"):
                rates = f"{trained_hz:,g} Hz in training and {live.rate_hz:,g} Hz here"
                yield Finding(
                    "warning", subject, f"{live.name} had {rates}. Sample at the first, or train again."
                )
