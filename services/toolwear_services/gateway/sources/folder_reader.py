"""Reading a watched folder's recordings, each channel always in one unit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import stated_units, stream_channels
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.plant.sources import FolderSettings
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.gateway.state import digest, load_state, machine_folder, save_state


class KeptUnit(msgspec.Struct):
    unit: str | None = None


class FolderReader:
    """A channel's unit is the plant file's, else its model's, else that of the first file that stated one."""

    def __init__(self, plant: Plant, machine: Machine, settings: FolderSettings) -> None:
        self._machine, self._settings = machine, settings
        self._state_folder = machine_folder(plant, machine.name)
        self._specs = [
            ChannelSpec(each.name, each.modality, each.kind, each.column, each.unit)
            for each in settings.channels
        ]

    def blocks(self, name: str) -> Iterator[list[Channel]]:
        settings, path = self._settings, self._settings.path / name
        if not all(spec.unit for spec in self._specs):
            self._settle_units(path)
        for block in stream_channels(path, self._specs, settings.rate_hz):
            pairs = zip(block, settings.channels, strict=True)
            yield [replace(channel, scale=channel.scale * each.scale) for channel, each in pairs]

    def _settle_units(self, path: Path) -> None:
        stated = stated_units(path, self._specs)
        for at, (spec, channel) in enumerate(zip(self._specs, self._settings.channels, strict=True)):
            if stated[spec.name] and not spec.unit:
                file = self._state_folder / f"unit-{digest(spec.name)}.json"
                # With a scale, the user has converted the files' unit to the model's already.
                trained = self._trained_units.get(spec.name) if channel.scale == 1 else None
                unit = trained or load_state(file, KeptUnit).unit or stated[spec.name]
                save_state(file, KeptUnit(unit))
                self._specs[at] = msgspec.structs.replace(spec, unit=unit)

    @cached_property
    def _trained_units(self) -> dict[str, str | None]:
        from toolwear.models.bundle import load_bundle

        units: dict[str, str | None] = {}
        for path in self._machine.models:
            with suppress(ToolwearError):  # a gateway's computer need not have the models
                units |= {spec.name: spec.unit for spec in load_bundle(path).channels}
        return units
