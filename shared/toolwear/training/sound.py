"""Training a sound network, from rows with a wear class to what a bundle holds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import msgspec
import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import WEAR_CLASSES, ClassLimits
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.life.following import FeatureRow
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.mm_dl import ClassHead
from toolwear.models.network import Network, open_session
from toolwear.models.networks.sound_cnns import CompactCnn, PaperCnn
from toolwear.models.sound import SoundSettings, logits_of
from toolwear.models.sound_inputs import Clip, MakeInputs, as_batch, clip_of, inputs_for
from toolwear.models.sound_novelty import KnownSounds
from toolwear.training.calibration import fit_temperature
from toolwear.training.export import export_onnx
from toolwear.training.labels import class_limits_of
from toolwear.training.loop import Batch, LearningSchedule, fit_network
from toolwear.training.options import TrainOptions
from toolwear.training.sound_augmentation import augmented
from toolwear.training.sound_quantisation import LEAST_AGREEMENT, LEAST_WINDOWS, quantised
from toolwear.training.splits import group_of

PAPER_SCHEDULE, PAPER_BATCH = LearningSchedule(epochs=30, patience=5, learning_rate=1e-4), 16
COMPACT_SCHEDULE = LearningSchedule(epochs=60, patience=60, learning_rate=5e-3, weight_decay=0.4, anneal=True)
COMPACT_BATCH = 32
_COMPACT_EPOCH_CLIPS = 768  # at least: a small set is heard several times, each in another variant
_WEAR_SCATTER = 0.15  # of the logarithm: tools that sound alike differ this much in wear


@dataclass(frozen=True, slots=True, eq=False)
class _Labelled:
    clips: list[Clip]
    labels: NDArray[np.int64]
    soft_labels: NDArray[np.float32]
    groups: list[str]

    def batches(
        self, inputs: MakeInputs, size: int, order: NDArray[np.int64] | None = None, soft: bool = False
    ) -> Iterator[Batch]:
        order = np.arange(len(self.clips)) if order is None else order
        for first in range(0, len(order), size):
            places = order[first : first + size]
            arrays = [inputs(self.clips[place]).values() for place in places]
            yield (
                *map(np.stack, zip(*arrays, strict=True)),
                (self.soft_labels if soft else self.labels)[places],
            )


def train_sound(
    dataset: Dataset,
    training: Sequence[FeatureRow],
    validation: Sequence[FeatureRow],
    kind: str,
    options: TrainOptions,
) -> Network:
    """`validation`, which may be empty, calibrates either network, and stops and judges the paper's."""
    microphone = next(channel.name for channel in dataset.channels if channel.modality == "sound")
    limits = class_limits_of(dataset, training)
    taught, held_out = (_labelled(rows, microphone, limits) for rows in (training, validation))
    seen = np.isin(range(len(WEAR_CLASSES)), taught.labels)
    if seen.sum() < 2:
        raise ToolwearError(
            f"A sound model needs usable recordings from {microphone} in at least two wear classes. "
            "`toolwear dataset check` names those that are silent, clipped or unreadable."
        )
    ranges = ConditionRanges.of(clip.conditions for clip in taught.clips)
    inputs = inputs_for(kind, ranges)
    if kind == "paper-cnn":
        module = _fit_paper(taught, held_out, inputs, options)
    else:
        module = _fit_compact(taught, inputs, options)
    graph = export_onnx(module, as_batch(inputs(taught.clips[0])), ["logits"])

    def held_out_logits(graph: bytes) -> NDArray[np.float32]:
        return np.where(seen, logits_of(open_session(graph), inputs, held_out.clips), -np.inf)

    logits, agreement = held_out_logits(graph), None
    if kind == "paper-cnn" and len(held_out.clips) >= LEAST_WINDOWS:
        small_logits = held_out_logits(small := quantised(graph, taught.clips))
        agreement = float(np.mean(small_logits.argmax(axis=1) == logits.argmax(axis=1)))
        if agreement >= LEAST_AGREEMENT:
            graph, logits = small, small_logits
    answerable = seen[held_out.labels]
    settings = SoundSettings(
        microphone,
        ClassHead(tuple(seen.tolist()), fit_temperature(logits[answerable], held_out.labels[answerable])),
        KnownSounds.of(taught.clips + held_out.clips, taught.groups + held_out.groups),
        ranges,
        quantised=(agreement or 0) >= LEAST_AGREEMENT,
        agreement=agreement,
    )
    return Network(kind, "sound", graph, msgspec.json.encode(settings))


def _labelled(rows: Sequence[FeatureRow], microphone: str, limits: ClassLimits) -> _Labelled:
    clips, labels, soft_labels, groups = [], [], [], []
    for row in rows:
        for window in row.features:
            if row.wear_class and window.stream == "sound" and (clip := clip_of(window, microphone)):
                clips.append(clip)
                labels.append(WEAR_CLASSES.index(row.wear_class))
                soft_labels.append(soft_label(row, limits))
                groups.append(group_of(row))
    return _Labelled(clips, np.array(labels, np.int64), np.array(soft_labels, np.float32), groups)


def soft_label(cut: DatasetRow, limits: ClassLimits) -> list[float]:
    """A share for each class. Where measured wear lies near a limit, the class beyond it gets some."""
    if not cut.wear_um or cut.wear_um < 0 or limits.classify(cut.wear_um) != cut.wear_class:
        return [float(name == cut.wear_class) for name in WEAR_CLASSES]
    wear = NormalDist(math.log(cut.wear_um), _WEAR_SCATTER)
    fresh, unworn = (wear.cdf(math.log(um)) if um > 0 else 0 for um in (limits.moderate_um, limits.worn_um))
    return [0, fresh, unworn - fresh, 1 - unworn]


def _fit_paper(
    taught: _Labelled, held_out: _Labelled, inputs: MakeInputs, options: TrainOptions
) -> nn.Module:
    return fit_network(
        PaperCnn,
        lambda rng: taught.batches(inputs, PAPER_BATCH, rng.permutation(len(taught.clips))),
        lambda: held_out.batches(inputs, PAPER_BATCH),
        _cross_entropy,
        PAPER_SCHEDULE,
        options,
        "paper-cnn",
    )


def _fit_compact(taught: _Labelled, inputs: MakeInputs, options: TrainOptions) -> nn.Module:
    """Keeps the last epoch: a few validation tools often favour an early one that new tools do not."""

    def epoch(rng: np.random.Generator) -> Iterator[Batch]:
        count = len(taught.clips)
        order = rng.permutation(max(count, _COMPACT_EPOCH_CLIPS)) % count
        for bands, mask, conditions, labels in taught.batches(inputs, COMPACT_BATCH, order, soft=True):
            yield (*augmented(rng, bands, mask, conditions), labels)

    return fit_network(
        lambda: CompactCnn(len(inputs(taught.clips[0])["conditions"])),
        epoch,
        None,
        _cross_entropy,
        COMPACT_SCHEDULE,
        options,
        "compact-cnn",
    )


def _cross_entropy(network: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
    *inputs, labels = batch
    return nn.functional.cross_entropy(network(*inputs), labels)
