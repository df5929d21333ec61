"""Training any sound network, from rows with a wear class to what a bundle holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import WEAR_CLASSES
from toolwear.datasets.dataset import Dataset
from toolwear.life.following import FeatureRow, labelled_segments
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.heads import ClassHead
from toolwear.models.network import Network
from toolwear.models.sound import SoundGraph, SoundRunner, SoundSettings
from toolwear.models.sound_inputs import Inputs, MakeInputs, as_batch, inputs_of
from toolwear.models.sound_novelty import KnownSounds
from toolwear.training.calibration import fit_temperature
from toolwear.training.design import TrainedNetwork
from toolwear.training.export import export_onnx
from toolwear.training.labels import class_limits_of, sound_rows
from toolwear.training.loop import Batch, LearningSchedule, fit_network
from toolwear.training.options import TrainOptions
from toolwear.training.sound_examples import SoundExamples
from toolwear.training.sound_quantisation import LEAST_AGREEMENT, LEAST_WINDOWS, quantised
from toolwear.training.splits import class_split, paper_split

Epoch = Callable[[SoundExamples, MakeInputs, int, np.random.Generator], Iterable[Batch]]


@dataclass(frozen=True, slots=True, kw_only=True)
class SoundDesign:
    """All that differs between sound networks. Each gives a logit for each of WEAR_CLASSES."""

    inputs: tuple[str, ...]  # keys of `sound_inputs.INPUTS`, in the order of `forward`'s arguments
    build: Callable[[Inputs], nn.Module]  # is given one clip's inputs, for their shapes
    schedule: LearningSchedule
    batch_size: int
    epoch: Epoch = SoundExamples.shuffled  # the batches of one epoch
    stop_early: bool = True  # keep the epoch that validates best, not the last
    quantise: bool = False  # serve in 8 bits if that agrees with float. The last layer must be linear.

    def train(
        self, name: str, dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions
    ) -> TrainedNetwork:
        labelled = sound_rows(rows, class_limits_of(dataset, rows))
        if options.split == "paper":
            training, validation, test = paper_split(labelled, options.seed)
        else:
            (training, validation), test = class_split(labelled, options.seed), []
        network = self.fit(name, dataset, training, validation, options)
        runner = SoundRunner(network)
        parts = {"class_accuracy": validation, "paper_split_class_accuracy": test}
        figures = {figure: _accuracy(runner, part) for figure, part in parts.items() if part}
        return TrainedNetwork(network, figures)

    def fit(
        self,
        name: str,
        dataset: Dataset,
        training_rows: Sequence[FeatureRow],
        validation_rows: Sequence[FeatureRow],
        options: TrainOptions,
    ) -> Network:
        """The validation rows, which may be none, serve for early stopping, quantisation and calibration."""
        microphone = next(channel.name for channel in dataset.channels if channel.modality == "sound")
        limits = class_limits_of(dataset, training_rows)
        training = SoundExamples.of(training_rows, microphone, limits)
        validation = SoundExamples.of(validation_rows, microphone, limits)
        seen = np.isin(range(len(WEAR_CLASSES)), training.labels)
        if seen.sum() < 2:
            raise ToolwearError(
                f"A sound model needs usable recordings from {microphone} in at least two wear classes. "
                "`toolwear dataset check` names those that are silent, clipped or unreadable."
            )
        ranges = ConditionRanges.of(clip.conditions for clip in training.clips)
        inputs = partial(inputs_of, self.inputs, ranges)
        example = inputs(training.clips[0])
        module = fit_network(
            partial(self.build, example),
            partial(self.epoch, training, inputs, self.batch_size),
            partial(validation.batches, inputs, self.batch_size) if self.stop_early else None,
            _cross_entropy,
            self.schedule,
            options,
            name,
        )
        graph = export_onnx(module, as_batch(example), ["logits"])

        def validation_logits(graph: bytes) -> NDArray[np.float32]:
            return np.where(seen, SoundGraph(graph, ranges).logits(validation.clips), -np.inf)

        logits, agreement = validation_logits(graph), None
        if self.quantise and len(validation.clips) >= LEAST_WINDOWS:
            small_logits = validation_logits(small := quantised(graph, ranges, training.clips))
            agreement = float(np.mean(small_logits.argmax(axis=1) == logits.argmax(axis=1)))
            if agreement >= LEAST_AGREEMENT:
                graph, logits = small, small_logits
        usable = seen[validation.labels]
        settings = SoundSettings(
            microphone,
            ClassHead(tuple(seen.tolist()), fit_temperature(logits[usable], validation.labels[usable])),
            KnownSounds.of(training.clips + validation.clips, training.groups + validation.groups),
            ranges,
            quantised=(agreement or 0) >= LEAST_AGREEMENT,
            agreement=agreement,
        )
        return Network(name, "sound", graph, msgspec.json.encode(settings))


def _accuracy(runner: SoundRunner, rows: Sequence[FeatureRow]) -> float:
    pairs = zip(labelled_segments(rows, runner.infer), rows, strict=True)
    correct = [segment.inference and segment.inference.wear_class == row.wear_class for segment, row in pairs]
    return correct.count(True) / len(correct)


def _cross_entropy(network: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
    *inputs, labels = batch
    return nn.functional.cross_entropy(network(*inputs), labels)
