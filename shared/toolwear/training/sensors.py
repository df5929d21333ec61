"""Training any sensor network: one member for each fold of the tools, served as their average.

Each member is stopped early on its held-out tools. Its outputs for them set the shares of the linear paths,
calibrate the class heads, and give the tracker the error to expect on a new tool.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from toolwear.core.inference import Inference
from toolwear.datasets.dataset import Dataset
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow
from toolwear.models.network import Network
from toolwear.models.sensors import CHIP, OUTPUT_COUNT, WEAR, WEAR_CLASS, SensorSettings
from toolwear.training.design import TrainedNetwork
from toolwear.training.export import export_onnx
from toolwear.training.labels import sensor_rows
from toolwear.training.loop import LearningSchedule, fit_network
from toolwear.training.options import TrainOptions
from toolwear.training.paths.heads import Mixtures, WithPaths, fit_paths
from toolwear.training.rows import windows_of
from toolwear.training.sensor_examples import NO_CLASS, SensorExamples
from toolwear.training.sensor_heads import accuracy, class_head
from toolwear.training.sensor_recipe import SensorRecipe
from toolwear.training.splits import group_of, validation_folds

_WINDOWS_AT_ONCE = 512


@dataclass(frozen=True, slots=True, kw_only=True)
class SensorDesign:
    """All that differs between sensor networks.

    `forward(frames, context)` takes what `Scaler.inputs` gives, and may ignore either. It returns
    `[windows, OUTPUT_COUNT]`.
    """

    build: Callable[[int, int, SensorRecipe], nn.Module]  # from the number of channels and the context's size
    schedule: Callable[[SensorRecipe], LearningSchedule]

    def train(
        self, name: str, dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions
    ) -> TrainedNetwork:
        # Layers this small run faster on one thread, and a seed then gives one result.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return _train(self, name, dataset, rows, options)
        finally:
            torch.set_num_threads(threads)


class Averaged(nn.Module):
    """`shares` is `[members, outputs]`: a member has weight 0 in a head for which it had no labels."""

    def __init__(self, members: Sequence[nn.Module], shares: Tensor) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.shares = shares

    def forward(self, frames: Tensor, context: Tensor) -> Tensor:
        outputs = torch.stack([member(frames, context) for member in self.members], dim=1)
        return (outputs * self.shares).sum(dim=1)


def masked_loss(network: nn.Module, batch: tuple[Tensor, ...]) -> Tensor:
    """The sum of each head's mean loss over the windows that have its label."""
    frames, context, wear, chip, wear_class = batch
    outputs = network(frames, context)
    measured = ~wear.isnan()
    errors = functional.smooth_l1_loss(outputs[:, WEAR], wear.nan_to_num(), reduction="none")
    loss = 2 * (errors * measured).sum() / measured.sum().clamp(min=1)  # squared, up to one deviation
    for head, labels in ((CHIP, chip), (WEAR_CLASS, wear_class)):
        if (labels != NO_CLASS).any():
            loss = loss + functional.cross_entropy(outputs[:, head], labels, ignore_index=NO_CLASS)
    return loss


def _train(
    design: SensorDesign, name: str, dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions
) -> TrainedNetwork:
    recipe = options.sensor_recipe
    labelled = sensor_rows(rows)
    examples = SensorExamples(dataset, labelled, recipe)
    folds = validation_folds(labelled, recipe.folds, options.seed)
    members, has_labels = [], np.zeros((len(folds), OUTPUT_COUNT), np.float32)
    held_out = np.full((len(examples.frames), OUTPUT_COUNT), np.nan, np.float32)
    for fold, parts in enumerate(folds):
        training, validation = map(examples.places_of, parts)
        member = fit_network(
            partial(design.build, examples.frames.shape[1], examples.context.shape[1], recipe),
            partial(examples.epoch, training),
            partial(iter, [examples.validation_batch(validation)] if len(validation) else []),
            masked_loss,
            design.schedule(recipe),
            replace(options, seed=options.seed * recipe.folds + fold),
            f"{name} {fold + 1}/{len(folds)}",
        )
        members.append(member)
        has_labels[fold, WEAR] = np.isfinite(examples.wear[training]).any()
        has_labels[fold, CHIP] = (examples.chip[training] != NO_CLASS).any()
        has_labels[fold, WEAR_CLASS] = (examples.wear_class[training] != NO_CLASS).any()
        held_out[validation] = np.where(has_labels[fold], _outputs(member, examples, validation), np.nan)

    served, without = (
        fit_paths(examples, labelled, held_out, options.seed) if recipe.paths else (Mixtures(), {})
    )
    out_of_fold: dict[Features, Inference] = {}
    for member, known, (training_rows, validation_rows) in zip(members, has_labels, folds, strict=True):
        for group, own in _by_group(validation_rows).items():
            module, inside = WithPaths(member, without.get(group, served)), examples.places_of(own)
            held_out[inside] = np.where(known, _outputs(module, examples, inside), np.nan)
        seen = set(map(group_of, training_rows))
        for group, own in _by_group(rows).items():
            if known[WEAR] and group not in seen:
                out_of_fold |= _wear_inferences(WithPaths(member, without.get(group, served)), examples, own)

    settings = SensorSettings(
        examples.scaler.ranges,
        examples.wear_head,
        # The paths' shares were chosen on these windows, which are no ground for more confidence.
        class_head(held_out[:, CHIP], examples.chip, sharpen=not served.have_chip_paths),
        class_head(held_out[:, WEAR_CLASS], examples.wear_class),
        recipe=msgspec.to_builtins(recipe),
    )
    averaged = Averaged(members, torch.tensor(has_labels / np.maximum(has_labels.sum(axis=0), 1)))
    example = {"frames": examples.frames[:1], "context": examples.context[:1]}
    graph = export_onnx(WithPaths(averaged, served), example, ["outputs"])
    margin_um, rmse_um = _wear_errors_um(held_out[:, WEAR], examples, on_new_tools=bool(out_of_fold))
    figures = {
        "network_rmse_um": rmse_um,
        "chip_accuracy": accuracy(held_out[:, CHIP], examples.chip),
        "network_wear_share": served.wear.network_share if served.wear.paths else None,
    }
    network = Network(name, "sensors", graph, msgspec.json.encode(settings))
    found = {figure: value for figure, value in figures.items() if value is not None}
    return TrainedNetwork(network, found, out_of_fold, margin_um)


def _by_group(rows: Sequence[FeatureRow]) -> dict[str, list[FeatureRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[group_of(row)].append(row)
    return groups


def _outputs(module: nn.Module, examples: SensorExamples, places: NDArray[np.intp]) -> NDArray[np.float32]:
    outputs = np.empty((len(places), OUTPUT_COUNT), np.float32)
    for start in range(0, len(places), _WINDOWS_AT_ONCE):
        part = places[start : start + _WINDOWS_AT_ONCE]
        outputs[start : start + len(part)] = _run(module, examples.frames[part], examples.context[part])
    return outputs


def _wear_inferences(
    module: nn.Module, examples: SensorExamples, rows: Sequence[FeatureRow]
) -> dict[Features, Inference]:
    head = examples.wear_head
    assert head
    windows = [window for row in rows for window in windows_of(row, "sensors")]
    inferences: list[Inference] = []
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        outputs = _run(module, *examples.inputs(windows[start : start + _WINDOWS_AT_ONCE]))
        inferences += map(Inference, head.wear_um(outputs[:, WEAR]))
    return dict(zip(windows, inferences, strict=True))


def _wear_errors_um(
    outputs: NDArray[np.float32], examples: SensorExamples, on_new_tools: bool
) -> tuple[float | None, float | None]:
    """What nine in ten held-out errors stay within, and their root mean square."""
    if examples.wear_head is None:
        return None, None
    errors_um = examples.wear_head.sd_um * np.abs(outputs - examples.wear)
    errors_um = errors_um[np.isfinite(errors_um)]
    rmse_um = float(np.sqrt(np.mean(errors_um**2))) if len(errors_um) else None
    if rmse_um is None or not on_new_tools:  # one tool gives no error for a new one: span all its wear
        return max(examples.wear_head.mean_um, 2 * examples.wear_head.sd_um), rmse_um
    return float(np.quantile(errors_um, 0.9)), rmse_um


def _run(module: nn.Module, frames: NDArray[np.float32], context: NDArray[np.float32]) -> NDArray[np.float32]:
    with torch.no_grad():
        outputs: NDArray[np.float32] = module(torch.from_numpy(frames), torch.from_numpy(context)).numpy()
    return outputs
