"""The model card: what a model was trained on, and its validation figures."""

import msgspec

from toolwear.core.vocabulary import ClassLimits
from toolwear.signals.channels import ChannelSpec


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    name: str  # of the data set
    model: str  # what was trained, such as "mm-dl + tracker"
    simulated: bool
    channels: tuple[ChannelSpec, ...]
    has_units: bool = False  # whether recordings were converted to the channels' units; 0.1.0 did not
    rate_hz: float | None = None  # the data set's, for files that carry none
    trained_rates_hz: dict[str, float] = {}  # by sensor waveform
    tools: tuple[str, ...] = ()
    rows: int = 0
    seed: int = 0
    split: str = "tools"  # what early stopping held out
    toolwear_version: str = ""
    unrecorded_min: float | None = None  # by how much a training row outlasted its recording, on average
    wear_limit_um: float | None = None
    class_limits: ClassLimits | None = None
    wear_margin_um: float | None = None  # half the 90% interval around one inference of the network
    figures: dict[str, float] = {}  # on the validation rows, which early stopping also used
