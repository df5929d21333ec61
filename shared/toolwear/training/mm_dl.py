"""Training MM-DL: one network for each fold of the tools, served as their average.

Each is stopped on the tools that it did not see, and its readings of them calibrate the class heads and
tell the tracker how far the network can be trusted on a new tool.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from toolwear.core.inference import Inference
from toolwear.datasets.dataset import Dataset
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow
from toolwear.models.mm_dl import CHIP, OUTPUT_COUNT, WEAR, WEAR_CLASS, MmDlSettings, WearHead
from toolwear.models.network import Network
from toolwear.models.networks.mm_dl import Averaged, MmDl
from toolwear.training.export import export_onnx
from toolwear.training.labels import sensor_rows
from toolwear.training.loop import LearningSchedule, fit_network
from toolwear.training.mm_dl_examples import NO_CLASS, Examples
from toolwear.training.mm_dl_heads import accuracy, chip_by_conditions, class_head
from toolwear.training.options import TrainOptions
from toolwear.training.rows import windows_of
from toolwear.training.splits import group_of, validation_folds

_EPOCHS, _PATIENCE, _WEIGHT_DECAY = 40, 10, 0.05
_UNJUDGED_SHARE = 0.4
_WINDOWS_AT_ONCE = 512


@dataclass(frozen=True, slots=True)
class TrainedMmDl:
    network: Network
    module: Averaged
    out_of_fold: dict[Features, Inference]  # each window's reading by the network that did not train on it
    wear_margin_um: float | None  # nine in ten of those lie this near the measured wear
    figures: dict[str, float]


def train_mm_dl(dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions) -> TrainedMmDl:
    """At least one row must have both a label and sensor frames."""
    # Layers this small lose more to waking threads than they gain, and a seed then gives one result.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return _train(dataset, rows, options)
    finally:
        torch.set_num_threads(threads)


def masked_loss(network: MmDl, batch: tuple[Tensor, ...]) -> Tensor:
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


def _train(dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions) -> TrainedMmDl:
    recipe = options.mm_dl
    labelled = sensor_rows(rows)
    examples = Examples(dataset, labelled, recipe)
    folds = validation_folds(labelled, recipe.folds, options.seed)
    schedule = LearningSchedule(
        _EPOCHS, _PATIENCE, recipe.learning_rate, _WEIGHT_DECAY, anneal=True, unjudged_share=_UNJUDGED_SHARE
    )
    members, taught = [], np.zeros((len(folds), OUTPUT_COUNT), np.float32)
    held_out = np.full((len(examples.frames), OUTPUT_COUNT), np.nan, np.float32)
    places = [(examples.places_of(training), examples.places_of(aside)) for training, aside in folds]
    for fold, (taken, aside) in enumerate(places):
        member = fit_network(
            partial(MmDl, examples.frames.shape[1], examples.context.shape[1], recipe),
            partial(examples.epoch, taken),
            partial(iter, [examples.validation_batch(aside)] if len(aside) else []),
            masked_loss,
            schedule,
            replace(options, seed=options.seed * recipe.folds + fold),
            f"mm-dl {fold + 1}/{len(folds)}",
        )
        members.append(member)
        taught[fold, WEAR] = np.isfinite(examples.wear[taken]).any()
        taught[fold, CHIP] = (examples.chip[taken] != NO_CLASS).any()
        taught[fold, WEAR_CLASS] = (examples.wear_class[taken] != NO_CLASS).any()
        for start in range(0, len(aside), _WINDOWS_AT_ONCE):
            part = aside[start : start + _WINDOWS_AT_ONCE]
            outputs = _run(member, examples.frames[part], examples.context[part])
            held_out[part] = np.where(taught[fold], outputs, np.nan)

    chip_logits, conditions = held_out[:, CHIP], examples.context[:, examples.frames.shape[1] :]
    terms = np.array(examples.scaler.ranges.conditions.chip_terms(), np.float32)
    by_conditions, chip_logits_with_conditions = chip_by_conditions(
        chip_logits, examples.chip, conditions, terms, places
    )
    settings = MmDlSettings(
        examples.scaler.ranges,
        examples.wear_head,
        class_head(chip_logits, examples.chip),
        class_head(held_out[:, WEAR_CLASS], examples.wear_class),
        by_conditions,
        msgspec.to_builtins(recipe),
    )
    module = Averaged(members, torch.tensor(taught / np.maximum(taught.sum(axis=0), 1)))
    graph = export_onnx(module, {"frames": examples.frames[:1], "context": examples.context[:1]}, ["outputs"])

    out_of_fold: dict[Features, Inference] = {}
    for member, knows_wear, (training, _) in zip(members, taught[:, WEAR], folds, strict=True):
        if knows_wear and examples.wear_head:
            seen = set(map(group_of, training))
            unseen = [row for row in rows if group_of(row) not in seen]
            out_of_fold |= _wear_inferences(member, examples.wear_head, examples, unseen)
    margin_um, rmse_um = _wear_errors_um(held_out[:, WEAR], examples, on_new_tools=bool(out_of_fold))
    figures = {
        "network_rmse_um": rmse_um,
        "chip_accuracy": accuracy(chip_logits_with_conditions, examples.chip),
    }
    network = Network("mm-dl", "sensors", graph, msgspec.json.encode(settings))
    known = {name: value for name, value in figures.items() if value is not None}
    return TrainedMmDl(network, module, out_of_fold, margin_um, known)


def _wear_inferences(
    member: MmDl, head: WearHead, examples: Examples, rows: Sequence[FeatureRow]
) -> dict[Features, Inference]:
    windows = [window for row in rows for window in windows_of(row, "sensors")]
    inferences: list[Inference] = []
    for start in range(0, len(windows), _WINDOWS_AT_ONCE):
        outputs = _run(member, *examples.inputs(windows[start : start + _WINDOWS_AT_ONCE]))
        inferences += map(Inference, head.wear_um(outputs[:, WEAR]))
    return dict(zip(windows, inferences, strict=True))


def _wear_errors_um(
    outputs: NDArray[np.float32], examples: Examples, on_new_tools: bool
) -> tuple[float | None, float | None]:
    """What nine in ten held-out errors stay within, and their root mean square."""
    if examples.wear_head is None:
        return None, None
    errors_um = examples.wear_head.sd_um * np.abs(outputs - examples.wear)
    errors_um = errors_um[np.isfinite(errors_um)]
    rmse_um = float(np.sqrt(np.mean(errors_um**2))) if len(errors_um) else None
    if rmse_um is None or not on_new_tools:  # one tool says nothing about the next: span all its wear
        return max(examples.wear_head.mean_um, 2 * examples.wear_head.sd_um), rmse_um
    return float(np.quantile(errors_um, 0.9)), rmse_um


def _run(member: MmDl, frames: NDArray[np.float32], context: NDArray[np.float32]) -> NDArray[np.float32]:
    with torch.no_grad():
        outputs: NDArray[np.float32] = member(torch.from_numpy(frames), torch.from_numpy(context)).numpy()
    return outputs
