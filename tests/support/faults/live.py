"""A machine that cuts in real time, behind an MTConnect agent. It keeps a record of what it really did."""

import itertools
import time
from urllib.parse import urlsplit

from tests.support.mtconnect import Agent
from tests.support.proxy import SilentProxy
from toolwear.core.vocabulary import Context
from toolwear.messages.builder import MessageBuilder
from toolwear_services.gateway.capture import Capture
from toolwear_services.gateway.inputs import ControllerReport

LIVE = "live"
POCKETS = ("1", "2", "3")
_LATER_S = 180  # a killed gateway's open segment counts once the machine has reported 2 minutes more


class LiveMachine:
    def __init__(self, stack):
        self._agent = stack.enter_context(Agent())
        self.link = stack.enter_context(SilentProxy(urlsplit(self._agent.url).port))
        self.settings = {"kind": "mtconnect", "url": f"http://127.0.0.1:{self.link.port}", "poll_s": 0.2}
        self._tools, self._reports = itertools.cycle(POCKETS), []
        self._tool = next(self._tools)
        self.stop()

    def cut(self):
        self._show("active", 8000, 1200)

    def change_tool(self):
        self._tool = next(self._tools)
        self.cut()

    def stop(self):
        self._show("stopped", 0, 0)

    @property
    def cuts(self):
        return self._reports[-1].values["execution"] == "active"

    @property
    def changed_s(self):
        return self._reports[-1].time_s

    def _show(self, execution, rpm, feed_mm_min):
        now_s, names = time.time(), {"tool": self._tool, "program": "O1"}
        self._agent.observe(names | {"execution": execution.upper(), "rpm": rpm, "feed": feed_mm_min / 60})
        values = names | {"execution": execution, "spindle_rpm": rpm, "feed_mm_min": feed_mm_min}
        self._reports.append(ControllerReport(values, now_s))

    def undisturbed_messages(self, plant):
        """Of a gateway that missed nothing."""
        capture = Capture(plant.machine(LIVE), plant.gateway, self._reports[0].time_s)
        for report in self._reports:
            capture.report(report)
        return capture.close(self.changed_s + 1)

    def later_messages(self):
        """It goes on standing for some minutes after its last stop."""
        builder, context = MessageBuilder(LIVE, simulated=True), Context(self._tool, "O1")
        builder.execution, builder.sight = "stopped", "tool"
        return [builder.event("state", self.changed_s + each_s, context) for each_s in (0, _LATER_S)]
