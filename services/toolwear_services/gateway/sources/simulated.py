"""A simulated machine's sensors, in real time."""

from collections.abc import Iterator
from threading import Event

from toolwear.plant.sources import SimulatedSettings
from toolwear.simulation.live import LiveMachine
from toolwear.simulation.machine import TICK_S
from toolwear_services.gateway import clocks
from toolwear_services.gateway.inputs import Block


class SimulatedSource:
    def __init__(self, settings: SimulatedSettings) -> None:
        self._machine = LiveMachine(settings)

    def blocks(self, stop: Event) -> Iterator[Block]:
        for time_s, channels in self._machine.samples(clocks.now_s()):
            if stop.wait(time_s + TICK_S - clocks.now_s()):
                return
            yield Block(channels, time_s)
