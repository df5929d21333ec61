"""The rules, applied after each new segment and measurement, so that batching changes no alert."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from toolwear.core.alerts import AlertKind
from toolwear.plant.alerts import AlertSettings
from toolwear.shop.alerts.machine_rules import channel_evidence, working_channels
from toolwear.shop.alerts.records import AlertEvidence, ToolAlertInputs, WorkingChannels
from toolwear.shop.alerts.tool_rules import disproved, tool_evidence


@dataclass
class ToolFindings:
    """What a tool's new data calls for."""

    key: str
    label: str
    machine: str  # where it is now, or was last
    mounted: bool
    since: datetime | None = None  # the life has been worked out again from then
    last_cut: datetime | None = None
    evidence: dict[AlertKind, AlertEvidence] = field(default_factory=dict)  # the newest of each kind
    over: set[AlertKind] = field(default_factory=set)  # the kinds that no longer hold
    channels: list[AlertEvidence | WorkingChannels] = field(default_factory=list)

    def add(self, tool: ToolAlertInputs, settings: AlertSettings) -> None:
        """Call for each step of the life, in the order in which they happened."""
        holding = {evidence.kind: evidence for evidence in tool_evidence(tool, settings)}
        self.last_cut = tool.recent[-1].time if tool.recent else None
        self.evidence |= {kind: replace(evidence, machine=self.machine) for kind, evidence in holding.items()}
        self.over = (self.over | disproved(tool, settings)) - holding.keys()
        if "worn" in holding:
            self.over.add("nearing_limit")
        self.channels += [*channel_evidence(tool, settings), *working_channels(tool)]
