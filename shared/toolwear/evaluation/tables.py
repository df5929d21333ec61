"""An evaluation as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from toolwear.evaluation.results import Classes, Evaluation, Leakage, Study, Wear

Column = tuple[str, str, str]  # heading, attribute, format

_WEAR: Sequence[Column] = (
    ("RMSE um", "rmse_um", ".1f"),
    ("MAE um", "mae_um", ".1f"),
    ("R2", "r2", ".2f"),
    ("RMSE near limit", "near_limit_rmse_um", ".1f"),
    ("within 90% interval", "coverage", ".0%"),
    ("interval width um", "mean_width_um", ".0f"),
)
_GAIN: Sequence[Column] = (
    ("rows", "rows", "d"),
    ("counter RMSE um", "counter_rmse_um", ".1f"),
    ("model RMSE um", "model_rmse_um", ".1f"),
    ("gain um", "gain_um", "+.1f"),
)
_LIFE: Sequence[Column] = (
    ("error, share of life", "error", ".0%"),
    ("error min", "error_min", ".1f"),
    ("within 90% interval", "coverage", ".0%"),
    ("interval width, share of life", "width", ".0%"),
)
_CLASSES: Sequence[Column] = (
    ("accuracy", "accuracy", ".1%"),
    ("balanced", "balanced_accuracy", ".1%"),
    ("macro F1", "macro_f1", ".2f"),
    ("calibration error", "calibration_error", ".1%"),
)
_EACH_CLASS: Sequence[Column] = (
    ("rows", "rows", "d"),
    ("precision", "precision", ".2f"),
    ("recall", "recall", ".2f"),
    ("F1", "f1", ".2f"),
)
_STUDY: Sequence[Column] = (
    ("rows", "rows", "d"),
    ("RMSE um", "rmse_um", ".1f"),
    ("R2", "r2", ".2f"),
    ("chip form accuracy", "chip_accuracy", ".1%"),
    ("class accuracy", "class_accuracy", ".1%"),
    ("SD over seeds", "class_accuracy_sd", ".1%"),
    ("macro F1", "class_f1", ".2f"),
)


@dataclass(frozen=True, slots=True)
class TextTable:
    key: str
    title: str
    headings: list[str]
    lines: list[list[str]]
    caption: str = ""


def tables_of(found: Evaluation) -> Iterator[TextTable]:
    if found.wear:
        yield from _wear_tables(found.model, found.wear)
    if life := found.remaining_life:
        caption = f"The mean error of each forecast over the whole lives of {life.tools} tools."
        both = {found.model: life.model, "counter": life.counter}
        yield _table("life", "Remaining life", "model", both, _LIFE, caption)
    for key, title, classes in (
        ("wear_class", "Wear class", found.wear_class),
        ("chip", "Chip form", found.chip),
    ):
        if classes:
            scores = {found.model: classes.model} | _baselines(classes)
            yield _table(key, title, "model", scores, _CLASSES, f"{classes.model.rows} labelled rows.")
            yield _table(f"each_{key}", f"{title}, by class", "class", classes.model.classes, _EACH_CLASS)
    if found.leakage:
        yield _leakage_table(found.leakage)
    yield from map(_study_table, found.studies)


def _wear_tables(model: str, wear: Wear) -> Iterator[TextTable]:
    scores: dict[str, Any] = {f"fused: {model}" if "tracker" in model else model: wear.model}
    scores |= {
        "network only": wear.network_only if "tracker" in model else None,
        "counter only": wear.counter_only,
    }
    caption = f"Pooled over {wear.model.rows} measured rows. Near limit means within 25% of the wear limit."
    yield _table("wear", "Flank wear", "model", scores | _baselines(wear), _WEAR, caption)
    if gain := wear.sensor_gain:
        caption = (
            f"Over all tools: {gain.gain_um:+.1f} um "
            f"(95% interval {gain.low_um:+.1f} to {gain.high_um:+.1f}, by resampling whole tools)."
        )
        yield _table(
            "gain", "Gain from the sensors", "tool", {one.tool: one for one in gain.tools}, _GAIN, caption
        )


def _baselines(scores: Wear | Classes) -> dict[str, Any]:
    kinds = (("no sensors", scores.baselines_without_sensors), ("sensors", scores.baselines_with_sensors))
    return {f"{kind}: {name.replace('_', ' ')}": one for kind, some in kinds for name, one in some.items()}


def _leakage_table(leakage: Leakage) -> TextTable:
    heading, form = ("RMSE um", ".1f") if leakage.measure == "rmse_um" else ("balanced accuracy", ".1%")
    figures = {
        "the cutting": leakage.from_cutting,
        "the pauses": leakage.from_pauses,
        "chance": leakage.by_chance,
    }
    lines = [[name, format(value, form)] for name, value in figures.items()]
    caption = f"A linear model is tested on held-out tools or groups, with 1 s clips of {leakage.rows} rows."
    return TextTable("leakage", "Leakage control", ["label predicted from", heading], lines, caption)


def _study_table(study: Study) -> TextTable:
    return _table(
        study.name, study.title, "", {line.name: line for line in study.lines}, _STUDY, study.method
    )


def _table(
    key: str, title: str, first: str, records: dict[str, Any], columns: Sequence[Column], caption: str = ""
) -> TextTable:
    """Leaves out the records and columns that hold nothing."""
    records = {name: record for name, record in records.items() if record is not None}
    columns = [
        one for one in columns if any(getattr(record, one[1]) is not None for record in records.values())
    ]
    lines = [
        [
            name,
            *(
                "-" if (value := getattr(record, field)) is None else format(value, form)
                for _, field, form in columns
            ),
        ]
        for name, record in records.items()
    ]
    return TextTable(key, title, [first, *(heading for heading, _, _ in columns)], lines, caption)
