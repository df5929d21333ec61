"""Which rows each network can learn from, and wear classes from measured wear."""

from collections.abc import Sequence
from dataclasses import replace

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import ClassLimits, Stream
from toolwear.datasets.checking import SMALLEST_WEAR_RANGE_UM
from toolwear.datasets.dataset import Dataset
from toolwear.life.following import FeatureRow
from toolwear.training.rows import windows_of

ISO_LIMIT_UM = 300.0  # ISO 8688-2's uniform flank wear, for a set that names no limit
NEEDS: dict[Stream, str] = {  # `can_train`, in words
    "sound": "sound recordings in at least two wear classes (`wear_class` or `wear_um`)",
    "sensors": "sensor recordings with `wear_um`, `chip` or `wear_class`",
}


def check_wear_unit(dataset: Dataset) -> None:
    """A model of wear in millimetres, or of zeros in place of blanks, would estimate every tool to be new."""
    for column in ("wear_um", "gauge_um"):
        wear_um = [value for row in dataset.rows if (value := getattr(row, column)) is not None]
        if wear_um and max(wear_um) < SMALLEST_WEAR_RANGE_UM:
            raise ToolwearError(
                f"The highest {column} in {dataset.name} is {max(wear_um):g}. "
                "Give it in micrometres (0.25 mm is 250), and leave the cell empty where it was not measured."
            )


def class_limits_of(dataset: Dataset, rows: Sequence[FeatureRow]) -> ClassLimits:
    """Where the set's own labels change class, or else at a third of its wear limit and at the limit."""

    def between(lower: str, upper: str, otherwise_um: float) -> float:
        below, above = (
            [row.wear_um for row in rows if row.wear_class == name and row.wear_um is not None]
            for name in (lower, upper)
        )
        return (max(below) + min(above)) / 2 if below and above else otherwise_um

    limit_um = dataset.wear_limit_um or ISO_LIMIT_UM
    worn_um = between("moderate", "worn", limit_um)
    return ClassLimits(min(between("fresh", "moderate", limit_um / 3), worn_um), worn_um)


def with_class(row: FeatureRow, limits: ClassLimits) -> FeatureRow:
    if row.wear_class or row.wear_um is None:
        return row
    return replace(row, wear_class=limits.classify(row.wear_um))


def sound_rows(rows: Sequence[FeatureRow], limits: ClassLimits) -> list[FeatureRow]:
    """The rows that a sound network can learn from, each with its class and only its sound."""
    clips = (replace(with_class(row, limits), features=tuple(windows_of(row, "sound"))) for row in rows)
    return [clip for clip in clips if clip.wear_class and clip.features]


def sensor_rows(rows: Sequence[FeatureRow]) -> list[FeatureRow]:
    """The rows that a sensor network can learn from."""
    readable = [row for row in rows if windows_of(row, "sensors")]
    measured = any(row.wear_um is not None for row in readable)
    return [
        row for row in readable if row.wear_um is not None or row.chip or (row.wear_class and not measured)
    ]


def can_train(stream: Stream, rows: Sequence[FeatureRow], limits: ClassLimits) -> bool:
    """Whether the rows hold what a network of this stream needs."""
    if stream == "sound":
        return len({row.wear_class for row in sound_rows(rows, limits)}) > 1
    return bool(sensor_rows(rows))
