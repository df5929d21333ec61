"""Context from an OPC UA server. No standard names the active tool's node, so the plant file does."""

from collections.abc import Iterator
from threading import Event

from toolwear.plant.controllers import OpcuaControllerSettings
from toolwear_services.gateway import clocks
from toolwear_services.gateway.controllers.conventions import Conventions
from toolwear_services.gateway.controllers.life import LifeCounters
from toolwear_services.gateway.controllers.translation import Diagnosis, Translator
from toolwear_services.gateway.inputs import ControllerReport
from toolwear_services.gateway.links.opcua import Poller


class OpcuaController:
    def __init__(
        self, settings: OpcuaControllerSettings, counters: LifeCounters, conventions: Conventions
    ) -> None:
        self._settings, self._counters, self._conventions = settings, counters, conventions
        self.diagnosis = Diagnosis()

    def reports(self, stop: Event) -> Iterator[ControllerReport]:
        settings = self._settings
        translator = Translator(settings, self._counters, self.diagnosis, conventions=self._conventions)
        poller = Poller(settings, list(settings.nodes.values()), settings.poll_s)
        for values in poller.values(stop):
            self.diagnosis.clock_ahead_s = poller.clock_ahead_s
            yield from translator.reports(dict(zip(settings.nodes, values, strict=True)), clocks.now_s())
