"""Slow values from an OPC UA server, such as a drive's current or a temperature."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from toolwear.plant.sources import OpcuaSourceSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.links.numbers import number
from toolwear_services.gateway.links.opcua import Poller


class OpcuaSource:
    def __init__(self, settings: OpcuaSourceSettings) -> None:
        self._settings = settings
        self._poller = Poller(settings, [each.node for each in settings.channels], 1 / settings.rate_hz)

    def blocks(self, stop: Event) -> Iterator[Block]:
        """A value that is bad, or not a number, becomes NaN: the gateway marks it as a gap."""
        settings = self._settings
        for values in self._poller.values(stop):
            samples = np.array([[number(value)] for value in values], np.float64)
            channels = (
                Channel(each.name, each.modality, settings.rate_hz, sample, each.kind, each.scale)
                for each, sample in zip(settings.channels, samples, strict=True)
            )
            yield Block(tuple(channels))
