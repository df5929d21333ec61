"""The interface between `fit` and the module of a network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from toolwear.core.inference import Inference
from toolwear.datasets.dataset import Dataset
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow
from toolwear.models.network import Network
from toolwear.training.options import TrainOptions


@dataclass(frozen=True, slots=True)
class TrainedNetwork:
    network: Network
    figures: dict[str, float]  # on the validation rows, for the model card
    # Each window's wear, from weights that were not trained on its tool. The tracker is fitted on these.
    out_of_fold: Mapping[Features, Inference] = field(default_factory=dict)
    wear_margin_um: float | None = None  # nine in ten of those lie this near the measured wear


class NetworkDesign(Protocol):
    def train(
        self, name: str, dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions
    ) -> TrainedNetwork:
        """`rows` are all the training rows. `labels.can_train` is true of them for the network's stream."""
