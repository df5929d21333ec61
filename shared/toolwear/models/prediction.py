"""A bundle's predictions for a data set's rows, or for the windows of a recording."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import (
    CHIP_FORMS,
    NO_SIGNALS,
    UNFAMILIAR,
    WEAR_CLASSES,
    ChannelFault,
    ChipForm,
    WearClass,
)
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow, follow, labelled_segments
from toolwear.life.records import LabelledSegment, WearEstimate
from toolwear.life.remaining import RemainingLife
from toolwear.life.row_times import with_cutting_times
from toolwear.life.segments import channel_of, merge_inferences
from toolwear.life.tracker import TrackerState
from toolwear.models.bundle import Bundle
from toolwear.models.compatibility import missing_sensors

NETWORK = "network"  # its name among an estimate's drivers
MISSING_CHANNELS = "missing_channels"  # a flag: the input lacks sensors that the model was trained on
GAUGE_UNUSED = "gauge_unused"  # a flag: there is no wear limit to compare the row's measurement with
UNFAMILIAR_WIDENING = 2.0


class Prediction(msgspec.Struct, frozen=True, kw_only=True):
    """What a model says of one row or window. None where a value is not known."""

    tool: str | None
    file: str | None
    start_s: float | None
    end_s: float | None
    cutting_min: float | None
    wear_um: float | None
    wear_low_um: float | None
    wear_high_um: float | None
    wear_class: WearClass | None
    chip: ChipForm | None
    flags: tuple[str, ...]
    class_probabilities: dict[WearClass, float] | None
    chip_probabilities: dict[ChipForm, float] | None
    drivers: dict[str, float]
    faults: dict[str, ChannelFault]
    problem: str | None


def remaining_lives(
    bundle: Bundle, rows: Iterable[FeatureRow], limit_um: float | None
) -> dict[str, RemainingLife]:
    """Each tool's, after its last row."""
    if (tracker := bundle.tracker) is None:
        raise ToolwearError("This model has no tracker, so it cannot forecast. Train one on wear or ends.")
    segments, to_follow = tee(_segments_of(bundle, rows))
    states = {
        one.tool: state for one, state in zip(segments, follow(tracker, to_follow, limit_um), strict=True)
    }
    return {tool: tracker.remaining_life(state, limit_um) for tool, state in states.items()}


def predict_rows(bundle: Bundle, rows: Iterable[FeatureRow], explain: bool = False) -> Iterator[Prediction]:
    """Follows each tool as a live plant would: a prediction uses only its own row and those before it."""
    return (prediction for prediction, _, _ in followed_rows(bundle, rows, explain))


def followed_rows(
    bundle: Bundle, rows: Iterable[FeatureRow], explain: bool = False, limit_um: float | None = None
) -> Iterator[tuple[Prediction, LabelledSegment, TrackerState | None]]:
    """Each row's prediction, with its segment and the tracker's state after it."""
    rows, to_segment = tee(rows)
    segments, to_follow = tee(_segments_of(bundle, to_segment))
    tracker = bundle.tracker
    states = follow(tracker, to_follow, limit_um) if tracker else (None for _ in to_follow)
    for row, labelled, state in zip(rows, segments, states, strict=True):
        prediction = _prediction(bundle, row, labelled, state, explain)
        yield msgspec.structs.replace(prediction, tool=row.tool), labelled, state


def predict_windows(
    bundle: Bundle, windows: Iterable[FeatureRow], explain: bool = False
) -> Iterator[Prediction]:
    """Each window on its own, for a tool whose age and baselines are not known."""
    windows, to_segment = tee(windows)
    for window, labelled in zip(windows, labelled_segments(to_segment, bundle.infer), strict=True):
        yield _prediction(bundle, window, labelled, None, explain)


def _segments_of(bundle: Bundle, rows: Iterable[FeatureRow]) -> Iterator[LabelledSegment]:
    if bundle.card.unrecorded_min is not None:
        rows = with_cutting_times(rows, bundle.card.unrecorded_min)
    return labelled_segments(rows, bundle.infer)


def _network_estimate(bundle: Bundle, inference: Inference | None) -> WearEstimate | None:
    if inference is None or inference.wear_um is None or bundle.card.wear_margin_um is None:
        return None
    margin_um = bundle.card.wear_margin_um * (UNFAMILIAR_WIDENING if UNFAMILIAR in inference.flags else 1)
    wear_um = inference.wear_um
    return WearEstimate(wear_um, max(wear_um - margin_um, 0.0), wear_um + margin_um, drivers={NETWORK: 1.0})


def _prediction(
    bundle: Bundle, row: FeatureRow, labelled: LabelledSegment, state: TrackerState | None, explain: bool
) -> Prediction:
    segment, inference = labelled.segment, labelled.inference or Inference()
    if bundle.tracker and state:
        estimate, drivers = bundle.tracker.estimate(state), bundle.tracker.drivers(state)
    else:
        estimate = _network_estimate(bundle, inference)
        drivers = dict(estimate.drivers) if estimate else {}
    wear_class = inference.wear_class
    if wear_class is None and estimate and bundle.card.class_limits:
        wear_class = bundle.card.class_limits.classify(estimate.wear_um)
    flags = {*segment.flags, *inference.flags, *(state.flags if state else ())}
    if not (state or estimate or wear_class or inference.chip):
        flags.add(NO_SIGNALS)
    if labelled.gauge_um is not None and state and not state.is_measured:
        flags.add(GAUGE_UNUSED)
    received = {channel_of(name) for name in segment.values} | set(segment.faults)
    streams = {window.stream for window in row.features}
    if "sensors" in streams and missing_sensors(bundle, received):
        flags.add(MISSING_CHANNELS)
    if explain and NETWORK in drivers and (shares := _channel_shares(bundle, row.features)):
        share = drivers.pop(NETWORK)
        drivers |= {name: drivers.get(name, 0.0) + share * part for name, part in shares.items()}
    classes, chips = inference.class_probabilities, inference.chip_probabilities
    return Prediction(
        tool=None,
        file=None if row.file is None else str(row.file),
        start_s=row.start_s,
        end_s=row.end_s,
        cutting_min=row.cutting_min,
        wear_um=estimate.wear_um if estimate else None,
        wear_low_um=estimate.wear_low_um if estimate else None,
        wear_high_um=estimate.wear_high_um if estimate else None,
        wear_class=wear_class,
        chip=inference.chip,
        flags=tuple(sorted(flags)),
        class_probabilities=dict(zip(WEAR_CLASSES, classes, strict=True)) if classes else None,
        chip_probabilities=dict(zip(CHIP_FORMS, chips, strict=True)) if chips else None,
        drivers=drivers,
        faults=segment.faults,
        problem=row.problem or None,
    )


def _channel_shares(bundle: Bundle, features: Sequence[Features]) -> dict[str, float]:
    """Each channel's share in the network's estimate: how far it moves when that channel is left out."""
    windows = [window for window in features if window.stream == "sensors"]

    def wear_without(name: str | None) -> float:
        parts = [replace(one, frames={k: v for k, v in one.frames.items() if k != name}) for one in windows]
        return (merge_inferences(bundle.infer(parts)) or Inference()).wear_um or 0.0

    whole_um = wear_without(None)
    names = dict.fromkeys(name for window in windows for name in window.frames)
    moves_um = {name: abs(wear_without(name) - whole_um) for name in names}
    return {name: move_um / sum(moves_um.values()) for name, move_um in moves_um.items() if move_um}
