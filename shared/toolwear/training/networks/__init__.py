"""The list of networks. Adding one takes a module in this package, and an entry in NETWORKS.

`toolwear --help` imports this file, so it imports neither numpy nor torch.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from toolwear.core.vocabulary import STREAMS, Stream

if TYPE_CHECKING:
    from toolwear.training.design import NetworkDesign


@dataclass(frozen=True, slots=True)
class NetworkEntry:
    name: str  # as in `--model`, and as a bundle records it
    stream: Stream  # decides the rows that it learns from, and the inputs that it can take
    module: str  # defines DESIGN: a `SoundDesign` or a `SensorDesign`, to match the stream
    default: bool = False  # trained when no model is named. One network of each stream is.

    def design(self) -> "NetworkDesign":
        """Imports torch."""
        design: NetworkDesign = import_module(self.module, __name__).DESIGN
        return design


NETWORKS = [
    NetworkEntry("compact-cnn", "sound", ".compact_cnn", default=True),
    NetworkEntry("paper-cnn", "sound", ".paper_cnn"),
    NetworkEntry("mm-dl", "sensors", ".mm_dl", default=True),
]
TRACKER = "tracker"  # the one choice of `--model` that is not a network


def model_names() -> list[str]:
    return [*(entry.name for entry in NETWORKS), TRACKER]


def network_for(stream: Stream, model: str | None = None) -> NetworkEntry:
    """The network called `model` if it belongs to this stream, and otherwise the stream's default."""
    entries = [entry for entry in NETWORKS if entry.stream == stream]
    return max(entries, key=lambda entry: (entry.name == model, entry.default))


def networks_to_train(model: str | None) -> list[NetworkEntry]:
    """The named network, or without a name each stream's default. The tracker's name gives none."""
    if model is None:
        return [network_for(stream) for stream in STREAMS]
    return [entry for entry in NETWORKS if entry.name == model]
