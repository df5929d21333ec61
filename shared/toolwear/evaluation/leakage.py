"""The leakage control: how well do the parts in which nothing is cut predict the label?

If they predict it about as well as the cutting does, a model may have learnt the day, the microphone or the
drift of an amplifier instead of the wear.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.metrics import recall_score

from toolwear.core.errors import ToolwearError
from toolwear.core.prefetching import prefetched
from toolwear.core.vocabulary import Conditions, Stream, stream_of
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.recordings import read_row_channels
from toolwear.evaluation.baselines import fit_predict, linear_classifier, linear_regressor
from toolwear.evaluation.results import Leakage
from toolwear.evaluation.rises import log_magnitudes
from toolwear.evaluation.scores import rmse
from toolwear.features.extract import extract
from toolwear.features.sound import LEVEL
from toolwear.signals.channels import Channel
from toolwear.signals.trimming import steady_spans_s

_CLIP_S = 1.0  # both sides get clips of one length
_LEAST_ROWS, _MOST_ROWS = 10, 400
_FOLDS = 10


@dataclass(frozen=True, slots=True)
class _Pair:
    """A labelled row's clips, and clips of a pause that belongs to it."""

    row: DatasetRow
    cutting: list[dict[str, float]]
    pause: list[dict[str, float]]


def leakage_control(dataset: Dataset) -> Leakage | None:
    """None where the recordings hold too few pauses, or their labels do not vary."""
    if by_class := _idle_partners(dataset.rows):
        found = prefetched(partial(_idle_pair, dataset), by_class[:: len(by_class) // _MOST_ROWS + 1])
    else:
        measured = [row for row in dataset.rows if row.wear_um is not None and row.has_recording]
        found = prefetched(partial(_run_in_pair, dataset), measured[:: len(measured) // _MOST_ROWS + 1])
    pairs = [pair for pair in found if pair and pair.cutting and pair.pause]
    labels = np.array([pair.row.wear_class if by_class else pair.row.wear_um for pair in pairs])
    groups = np.array([pair.row.group for pair in pairs])
    if len(pairs) < _LEAST_ROWS or len(set(labels)) < 2 or len(set(groups)) < 2:
        return None
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS

    def score(clips: Sequence[Sequence[dict[str, float]]]) -> float:
        counts = list(map(len, clips))
        table = log_magnitudes([clip for own in clips for clip in own])
        truth, fold_of = labels.repeat(counts), folds.repeat(counts)
        predictions = truth.copy()
        for test in (fold_of == fold for fold in set(folds)):
            model = linear_classifier() if by_class else linear_regressor()
            predictions[test] = fit_predict(model, table, truth, np.flatnonzero(~test), np.flatnonzero(test))
        return (
            float(recall_score(truth, predictions, average="macro"))
            if by_class
            else rmse(predictions - truth)
        )

    if by_class:
        measure, by_chance = "balanced_accuracy", 1 / len(set(labels))
    else:
        measure, by_chance = "rmse_um", rmse(labels - [labels[folds != fold].mean() for fold in folds])
    cutting, pauses = (score([getattr(pair, side) for pair in pairs]) for side in ("cutting", "pause"))
    return Leakage(measure, len(pairs), by_chance, cutting, pauses)


def _idle_partners(rows: Sequence[DatasetRow]) -> list[tuple[DatasetRow, DatasetRow]]:
    """Each idle row with the cutting row that it belongs to: its file's, or else its tool's nearest."""
    cutting = defaultdict(list)
    for place, row in enumerate(rows):
        if row.wear_class not in (None, "idle"):
            cutting[row.tool].append(place)
    partners = []
    for place, idle in enumerate(rows):
        if idle.wear_class == "idle" and (others := cutting[idle.tool]):
            *_, nearest = min((rows[at].file != idle.file, abs(at - place - 0.25), at) for at in others)
            partners.append((idle, rows[nearest]))
    return partners


def _idle_pair(dataset: Dataset, partners: tuple[DatasetRow, DatasetRow]) -> _Pair | None:
    try:
        pause, cutting = (read_row_channels(dataset, row) for row in partners)
    except ToolwearError:
        return None
    return _Pair(partners[1], list(_clips(cutting)), list(_clips(pause)))


def _run_in_pair(dataset: Dataset, row: DatasetRow) -> _Pair | None:
    """The start of a recording, before the tool enters, against the middle of its cutting."""
    try:
        channels = [one for one in read_row_channels(dataset, row) if stream_of(one.modality) == "sensors"]
    except ToolwearError:
        return None
    first_s, last_s = steady_spans_s(channels, max((one.duration_s for one in channels), default=0.0))[0]
    pause_s, middle_s = first_s / 3, (first_s + last_s) / 2  # well clear of the entry
    cutting = [one.between(middle_s, min(middle_s + pause_s, last_s)) for one in channels]
    return _Pair(row, list(_clips(cutting)), list(_clips([one.between(0, pause_s) for one in channels])))


def _clips(channels: Sequence[Channel]) -> Iterator[dict[str, float]]:
    streams: dict[Stream, list[Channel]] = defaultdict(list)
    for channel in channels:
        streams[stream_of(channel.modality)].append(channel)
    count = int(min((channel.duration_s for channel in channels), default=0) / _CLIP_S)
    for start_s in np.arange(min(count, 10)) * _CLIP_S:
        values: dict[str, float] = {}
        for stream, some in streams.items():
            features = extract(
                stream, [one.between(start_s, start_s + _CLIP_S) for one in some], Conditions()
            )
            values |= features.values
            for name, frames in features.frames.items() if stream == "sound" else ():
                if name.endswith(".bands"):
                    levels = 10 ** (frames[:, LEVEL].mean(axis=0, dtype=float) / 20)
                    values |= {f"{name}.{band}": level for band, level in enumerate(levels.tolist())}
        if values:
            yield values
