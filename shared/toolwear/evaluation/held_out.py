"""A model for each set of held-out tools. Evaluation, backtests and retraining all start here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from toolwear.core.errors import ToolwearError
from toolwear.core.progress import progress_bar
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.parallel import results_of
from toolwear.life.following import FeatureRow
from toolwear.models.bundle import Bundle
from toolwear.training.fit import sound_channels_of, train_on
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of
from toolwear.training.splits import Parts, group_folds, group_of, machine_of

HoldOut = Literal["tools", "machines"]
KEYS: dict[HoldOut, Callable[[FeatureRow], str]] = {"tools": group_of, "machines": machine_of}


@dataclass(frozen=True, slots=True)
class Fold:
    name: str  # of the groups or machines held out
    training: list[FeatureRow]
    held_out: list[FeatureRow]
    bundle: Bundle  # as `toolwear train` makes it from the training rows alone


def held_out(
    dataset: Dataset,
    options: TrainOptions,
    folds: int | None = None,
    rows: Sequence[FeatureRow] | None = None,
    hold_out: HoldOut = "tools",
    training_only: Sequence[FeatureRow] = (),
) -> Iterator[Fold]:
    """Leaves out one group (without groups, one tool) or one machine at a time, or splits them into `folds`.

    Pass `rows` where the features are already extracted. `training_only` are rows of other groups, which
    every fold trains on.
    """
    if folds is not None and folds < 2:
        raise ToolwearError("Holding out needs at least two folds.")
    rows = rows_of(dataset, options.progress) if rows is None else rows
    parts = group_folds(rows, folds, options.seed, KEYS[hold_out])
    if hold_out == "machines":
        _check_machines(dataset, parts)
    if len(parts) < 2:
        raise ToolwearError(
            f"Holding out needs at least two tools or groups, and {dataset.name} has {len(parts)}. "
            "Add a tool, or name independent recording sessions in the `group` column."
        )
    rows, parts = [*rows, *training_only], [([*training, *training_only], test) for training, test in parts]
    names = [", ".join(dict.fromkeys(map(KEYS[hold_out], test))) for _, test in parts]
    places, quiet = {row: place for place, row in enumerate(rows)}, replace(options, progress=False)
    jobs = [
        partial(_trained, dataset, quiet, name, [places[row] for row in training])
        for name, (training, _) in zip(names, parts, strict=True)
    ]
    parallel = not sound_channels_of(dataset)  # a sound network uses all cores
    with (
        results_of(jobs, rows, parallel) as bundles,
        progress_bar("held-out models", len(parts), options.progress) as advance,
    ):
        for name, bundle, (training, test) in zip(names, bundles, parts, strict=True):
            advance("")
            yield Fold(name, training, test, Bundle.from_bytes(bundle))


def _trained(
    dataset: Dataset, options: TrainOptions, name: str, training: Sequence[int], rows: Sequence[FeatureRow]
) -> bytes:
    try:
        return train_on(dataset, [rows[place] for place in training], options).to_bytes()
    except ToolwearError as error:
        raise ToolwearError(f"With {name} held out: {error}") from error


def _check_machines(dataset: Dataset, parts: Sequence[Parts]) -> None:
    if len(parts) < 2:
        raise ToolwearError(f"Holding out machines needs at least two, and {dataset.name} has {len(parts)}.")
    for training, test in parts:
        if moved := sorted({row.tool for row in training} & {row.tool for row in test}):
            raise ToolwearError(
                f"{moved[0]} cut on several machines, so it cannot be held out. Leave that tool out."
            )
