"""All checks, in the order in which they are shown."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.plant.file import Plant, load_plant
from toolwear.plant.links import MqttLink, OpcuaLink
from toolwear.plant.machines import Machine
from toolwear.plant.sources import FolderSettings, SourceSettings
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.cli.doctor.context import context_findings
from toolwear_services.cli.doctor.findings import Finding
from toolwear_services.cli.doctor.listening import Listener
from toolwear_services.cli.doctor.models import model_findings
from toolwear_services.cli.doctor.sensors import level_findings, newest_recording, rate_findings
from toolwear_services.cli.doctor.servers import broker_findings, database_findings, folder_findings
from toolwear_services.gateway.input_thread import CONNECTING

_CYCLE_S = 0.1
_CONNECTING_S = 6.0  # longer than any driver's time-out, so that its message is heard
_CLOSING_S = 2.0


def check_up(plant_file: Path, names: Sequence[str], listen_s: float) -> list[Finding]:
    try:
        plant = load_plant(plant_file)
        machines = [plant.machine(name) for name in dict.fromkeys(names)] or list(plant.machines)
    except ToolwearError as error:
        return [Finding("problem", "plant file", str(error))]
    findings = [*_plant_findings(plant), *folder_findings(plant, len(machines))]
    findings += [*broker_findings(plant), *database_findings(plant)]
    for machine, heard in zip(machines, _listen(machines, listen_s), strict=True):
        own = [heard] if isinstance(heard, Finding) else _machine_findings(plant, machine, heard)
        findings += [replace(finding, machine=machine.name) for finding in own]
    return findings


def _plant_findings(plant: Plant) -> Iterator[Finding]:
    if not plant.machines:
        yield Finding(
            "problem", "plant file", "It has no machine. Add [[machines]], as `toolwear init` does."
        )
        return
    counts = f"{len(plant.machines)} machine(s), {len(plant.tool_types)} tool type(s)"
    yield Finding("ok", "plant file", f"{counts}, times shown in {plant.timezone}.")
    known = {machine.name for machine in plant.machines}
    for kind in plant.tool_types:
        if strangers := sorted(set(kind.machines) - known):
            yield Finding(
                "warning",
                "plant file",
                f"Tool type {kind.name} names unknown machines: {', '.join(strangers)}. Mend them.",
            )


def _listen(machines: Sequence[Machine], listen_s: float) -> list[Listener | Finding]:
    stop = Event()
    heard: list[Listener | Finding] = []
    for machine in machines:
        try:
            heard.append(Listener(machine, stop))
        except ToolwearError as error:
            heard.append(Finding("problem", "driver", str(error)))
    listeners = [each for each in heard if isinstance(each, Listener)]
    feeds, began_s = [feed for each in listeners for feed in each.feeds], time.monotonic()
    try:
        while any(feed.thread.is_alive() for feed in feeds):
            connecting = any(feed.status == CONNECTING for feed in feeds)
            if time.monotonic() - began_s > max(listen_s, _CONNECTING_S * connecting):
                break
            time.sleep(_CYCLE_S)
            for listener in listeners:
                listener.collect()
    finally:
        stop.set()
    deadline_s = time.monotonic() + _CLOSING_S
    for feed in feeds:
        feed.thread.join(max(deadline_s - time.monotonic(), 0))
    for listener in listeners:
        listener.collect()
    return heard


def _machine_findings(plant: Plant, machine: Machine, listener: Listener) -> Iterator[Finding]:
    if not (machine.sources or machine.controller):
        yield Finding("warning", "inputs", "It has none. Add [[machines.sources]] or [machines.controller].")
    elif not machine.sources:
        yield Finding("ok", "sensors", "There are none, so the controller alone counts the cutting time.")
    for link in (machine.controller, *machine.sources):
        if isinstance(link, MqttLink | OpcuaLink) and link.username and not link.is_encrypted:
            remedy = "Take out `tls` or `security`, so that the default encrypts it."
            yield Finding("warning", link.kind, f"The password can be read on the network. {remedy}")
    specs: dict[str, ChannelSpec] = {}
    for name, source in machine.named_sources.items():
        channels: list[Channel] = []
        yield from _source_findings(name, source, listener, channels)
        specs |= {c.name: ChannelSpec(c.name, c.modality, c.kind) for c in source.channels}
        specs |= {c.name: ChannelSpec(c.name, c.modality, c.kind, rate_hz=c.rate_hz) for c in channels}
    yield from context_findings(plant, machine, listener)
    yield from model_findings(plant, machine, list(specs.values()))


def _source_findings(
    name: str, source: SourceSettings, listener: Listener, heard: list[Channel]
) -> Iterator[Finding]:
    """Adds the channels that it finds to `heard`."""
    if isinstance(source, FolderSettings):
        yield from _folder_findings(name, source, heard)
        return
    if name not in listener.sources:
        yield Finding("warning", name, "Not checked. Pipe the samples in: your-daq | toolwear doctor PLANT.")
        return
    traces = listener.traces[name]
    if failure := listener.failure(listener.sources[name]):
        yield Finding("problem", name, failure)
    elif silent := [each.name for each in source.channels if each.name not in traces]:
        remedy = "Check that the device is sending, and each topic and key. For slow values, raise --seconds."
        yield Finding("problem", name, f"No samples came for {', '.join(silent)}. {remedy}")
    for trace in traces.values():
        heard.append(trace.joined())
        yield from level_findings(heard[-1])
        yield from () if failure else rate_findings(trace)


def _folder_findings(name: str, source: FolderSettings, heard: list[Channel]) -> Iterator[Finding]:
    try:
        newest = newest_recording(source)
    except ToolwearError as error:
        yield Finding("problem", name, str(error))
        return
    if newest is None:
        yield Finding("warning", name, f"{source.path} has no recording yet. Save one, and check `pattern`.")
        return
    file, channels = newest
    heard += channels
    rates = ", ".join(dict.fromkeys(f"{each.rate_hz:,g}" for each in channels))
    yield Finding("ok", name, f"{file} reads, at {rates} Hz.")
    for channel in channels:
        yield from level_findings(channel)
