"""The studies of the two papers, on the user's data."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.core.progress import progress_bar
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.baselines import Inputs
from toolwear.evaluation.compared_models import FOLDS, MODELS, ComparedModels
from toolwear.evaluation.cross_validation import RowLabels, predictions_of
from toolwear.evaluation.held_out import Fold
from toolwear.evaluation.results import Study, StudyLine
from toolwear.evaluation.subsets import condition_subsets, keeping, speeds_of, unlabelled
from toolwear.life.following import FeatureRow
from toolwear.training.fit import train_on
from toolwear.training.labels import sensor_rows, sound_rows
from toolwear.training.networks import network_for
from toolwear.training.options import TrainOptions
from toolwear.training.splits import group_folds, paper_split

_SEEDS = 3
_PAIRS = ("vibration", "acoustic_emission"), ("vibration", "force")

Job = Callable[[], StudyLine]


@dataclass(frozen=True, slots=True)
class Studies:
    dataset: Dataset
    labels: RowLabels
    inputs: Inputs
    options: TrainOptions
    folds: Sequence[Fold]  # of the main evaluation

    def run(self, names: Collection[str]) -> list[Study]:
        alone = (
            f"Each model is tested on {FOLDS} folds of whole tools, with signals but no cutting conditions."
        )
        compared = ComparedModels(self.dataset, self.labels, self.inputs, self.options)
        studies: dict[str, tuple[Callable[[], Iterator[Job]], str, str, str]] = {
            "models": (partial(self._models, compared), "Models", alone, "labelled sensor recordings"),
            "sensors": (
                partial(self._sensors, compared, ["MM-DL"]),
                "Sensor combinations",
                alone,
                "labelled recordings of two modalities",
            ),
            "models-by-sensors": (
                partial(self._sensors, compared, ["CNN-LSTM", "Transformer", "MM-DL"]),
                "Models by sensor combination",
                alone,
                "labelled recordings of two modalities",
            ),
            "models-by-conditions": (
                partial(self._models_by_conditions, compared),
                "Models by speed, feed and coolant",
                alone,
                "labelled sensor recordings at more than one speed, feed or coolant",
            ),
            "random-split": (
                partial(self._random_split, compared),
                "Tools held out, or rows at random",
                f"MM-DL is tested on {FOLDS} folds, with signals but no cutting conditions. "
                "A random split has the same tools on both sides, so only the held-out line "
                "shows the accuracy on a new tool.",
                "labelled sensor recordings",
            ),
            "missing": (
                self._missing,
                "One modality lost",
                "The held-out models are trained on every sensor, and then run without one modality.",
                "two modalities",
            ),
            "conditions": (
                self._conditions,
                "Speeds, feeds, wet and dry",
                "Held-out tools are scored by condition. Unseen: trained with no row of that condition.",
                "more than one speed, feed or coolant",
            ),
            "paper-protocol": (
                self._paper_protocol,
                "The sound paper's protocol",
                f"The clips of each speed are split 80/10/10 at random, with {_SEEDS} seeds. "
                "Such a split has the same tools on both sides, so only the held-out line "
                "shows the accuracy on a new tool.",
                "sound with wear classes, and three clips of a class at one speed",
            ),
        }
        results = []
        for name, (jobs_of, title, method, needs) in studies.items():
            if name in names or "all" in names:
                jobs, lines = list(jobs_of()), []
                with progress_bar(
                    f"study: {name}", len(jobs), self.options.progress and bool(jobs)
                ) as advance:
                    for job in jobs:
                        lines.append(job())
                        advance(lines[-1].name)
                results.append(Study(name, title, method if lines else f"Not run: it needs {needs}.", lines))
        return results

    def _models(self, compared: ComparedModels) -> Iterator[Job]:
        if sensor_rows(self.labels.rows):
            yield from (partial(compared.line, model, model) for model in MODELS)

    def _sensors(self, compared: ComparedModels, models: Sequence[str]) -> Iterator[Job]:
        modalities = tuple(one for one in self._modalities() if one != "sound")
        if len(modalities) < 2:
            return
        pairs = [pair for pair in _PAIRS if set(pair) < set(modalities)]
        for some in [*zip(modalities), *pairs, ()]:
            if sensor_rows([keeping(self.dataset, some or modalities, row) for row in self.labels.rows]):
                sensors = " + ".join(some) or "all"
                for model in models:
                    yield partial(
                        compared.line, f"{sensors}: {model}" if len(models) > 1 else sensors, model, some
                    )

    def _models_by_conditions(self, compared: ComparedModels) -> Iterator[Job]:
        if sensor_rows(self.labels.rows):
            for name, rows in condition_subsets(self.labels.rows).items():
                for model in ("XGBoost", "Transformer", "MM-DL"):
                    yield partial(compared.line, f"{name}: {model}", model, rows=rows)

    def _random_split(self, compared: ComparedModels) -> Iterator[Job]:
        if sensor_rows(self.labels.rows):
            yield partial(compared.line, "held out", "MM-DL")
            yield partial(compared.random_split_line, "at random", "MM-DL")

    def _missing(self) -> Iterator[Job]:
        def without(lost: str) -> StudyLine:
            kept = partial(keeping, self.dataset, set(self._modalities()) - {lost})
            return self.labels.line_of(f"without {lost}" if lost else "all", predictions_of(self.folds, kept))

        if len(self._modalities()) > 1:
            yield from (partial(without, lost) for lost in ("", *self._modalities()))

    def _conditions(self) -> Iterator[Job]:
        predictions = predictions_of(self.folds)
        for name, rows in condition_subsets(self.labels.rows).items():
            labels = RowLabels(rows, self.labels.limits)
            yield partial(labels.line_of, name, predictions)
            yield partial(self._unseen, f"{name}, unseen", labels)

    def _paper_protocol(self) -> Iterator[Job]:
        speeds = speeds_of(sound_rows(self.labels.rows, self.labels.limits))
        if usable := {name: clips for name, clips in speeds.items() if paper_split(clips, 0)[2]}:
            yield from (partial(self._random_splits, name, clips) for name, clips in usable.items())
            predictions = predictions_of(self.folds)
            yield partial(
                self.labels.line,
                "held out",
                classes=[predictions[row].wear_class for row in self.labels.rows],
            )

    def _modalities(self) -> list[str]:
        return list(dict.fromkeys(channel.modality for channel in self.dataset.channels))

    def _unseen(self, name: str, labels: RowLabels) -> StudyLine:
        inside, folds = set(labels.rows), []
        for training, test in group_folds(self.labels.rows, FOLDS, self.options.seed):
            if inside.isdisjoint(test):
                continue
            remaining = [unlabelled(row) if row in inside else row for row in training]
            try:
                bundle = train_on(self.dataset, remaining, replace(self.options, progress=False))
            except ToolwearError:  # nothing else to learn from
                return StudyLine(name, 0)
            folds.append(Fold(name, remaining, test, bundle))
        return labels.line_of(name, predictions_of(folds))

    def _random_splits(self, name: str, clips: Sequence[FeatureRow]) -> StudyLine:
        lines = []
        for seed in range(self.options.seed, self.options.seed + _SEEDS):
            model = network_for("sound", self.options.model).name
            options = replace(self.options, model=model, seed=seed, split="paper", progress=False)
            training, _, test = paper_split(clips, seed)
            fold = Fold(name, training, test, train_on(self.dataset, clips, options))
            lines.append(RowLabels(test, self.labels.limits).line_of(name, predictions_of([fold])))
        accuracies = [line.class_accuracy or 0.0 for line in lines]
        return StudyLine(
            name,
            lines[0].rows,
            class_accuracy=float(np.mean(accuracies)),
            class_accuracy_sd=float(np.std(accuracies, ddof=1)),
            class_f1=float(np.mean([line.class_f1 or 0.0 for line in lines])),
        )
