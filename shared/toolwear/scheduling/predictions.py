"""The lines of `toolwear predict`: a model's predictions, and for a data set's rows the schedule's advice."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import msgspec

from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import Dataset, load_dataset
from toolwear.life.following import FeatureRow
from toolwear.models.bundle import Bundle
from toolwear.models.prediction import Prediction, followed_rows, predict_windows
from toolwear.models.prediction_inputs import dataset_rows, is_dataset, recording_windows, recordings_in
from toolwear.scheduling.advice import Advice, advise
from toolwear.scheduling.costs import ChangeCosts
from toolwear.scheduling.row_advice import Prices, RowsSoFar, new_life


class AdvisedPrediction(Prediction, frozen=True, kw_only=True):
    """None for a recording outside a data set, and where the model cannot tell when a life ends."""

    remaining_min: float | None = None
    remaining_low_min: float | None = None
    remaining_high_min: float | None = None
    advice: Advice | None = None


def predict_inputs(
    bundle: Bundle,
    inputs: Sequence[Dataset | Path],
    conditions: Conditions,
    prices: Prices,
    rate_hz: float | None = None,
    explain: bool = False,
) -> Iterator[AdvisedPrediction]:
    """Opens every data set before the first prediction, so that a bad one does not cut the output short."""
    opened = [
        load_dataset(one, labels=False) if isinstance(one, Path) and is_dataset(one) else one
        for one in inputs
    ]
    parts = []
    for _, alike in groupby(opened, type):
        files = []
        for one in alike:
            if isinstance(one, Dataset):
                limit_um = one.wear_limit_um or bundle.card.wear_limit_um
                parts.append(advise_rows(bundle, dataset_rows(bundle, one), limit_um, prices, explain))
            else:
                files += recordings_in(one)
        if files:
            windows = recording_windows(bundle, files, conditions, rate_hz)
            parts.append(map(_without_advice, predict_windows(bundle, windows, explain)))
    return chain.from_iterable(parts)


def advise_rows(
    bundle: Bundle, rows: Iterable[FeatureRow], limit_um: float | None, prices: Prices, explain: bool = False
) -> Iterator[AdvisedPrediction]:
    """Each row's advice is for a next chance that comes one such row later. No later row is read."""
    tracker = bundle.tracker
    costs: dict[str, ChangeCosts] = {}
    so_far: dict[str, RowsSoFar] = {}
    for prediction, labelled, state in followed_rows(bundle, rows, explain, limit_um):
        line, tool = _without_advice(prediction), labelled.tool
        if tracker is None or state is None or not (limit_um or tracker.knows_its_end):
            yield line
            continue
        if tool not in costs:
            costs[tool] = prices.change_costs(new_life(tracker, labelled.segment, limit_um))
        own = so_far[tool] = so_far.get(tool, RowsSoFar()).after(labelled)
        life, check = tracker.remaining_life(state, limit_um), own.check(prices, tracker.is_calibrated)
        yield msgspec.structs.replace(
            line,
            remaining_min=life.median_min,
            remaining_low_min=life.low_min,
            remaining_high_min=life.high_min,
            advice=advise(life, costs[tool], own.next_chance_min, check=check),
        )


def _without_advice(prediction: Prediction) -> AdvisedPrediction:
    return AdvisedPrediction(**msgspec.structs.asdict(prediction))
