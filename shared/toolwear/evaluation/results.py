"""What an evaluation found. Its JSON form is what `toolwear evaluate --json` prints."""

import msgspec

from toolwear.evaluation.backtest.forecasts import LifeScore
from toolwear.evaluation.scores import ClassScore, Gain, WearScore


class HeldOutRow(msgspec.Struct, frozen=True):
    """A row with the estimates of a model that was not trained on its tool."""

    tool: str
    file: str | None
    cutting_min: float
    measured_um: float | None
    wear_um: float | None
    wear_low_um: float | None
    wear_high_um: float | None
    counter_um: float | None
    network_um: float | None
    flags: tuple[str, ...]


class Wear(msgspec.Struct, frozen=True):
    """`model` is what `predict` gives: fused, unless a network was asked for alone."""

    model: WearScore
    network_only: WearScore | None
    counter_only: WearScore | None  # the same tracker, without sensors
    baselines_without_sensors: dict[str, WearScore]
    baselines_with_sensors: dict[str, WearScore]
    sensor_gain: Gain | None


class Life(msgspec.Struct, frozen=True):
    """The remaining life of the tools whose true life is known."""

    tools: int
    left_out: list[str]
    model: LifeScore
    counter: LifeScore  # as in the backtest


class Classes(msgspec.Struct, frozen=True):
    model: ClassScore
    baselines_without_sensors: dict[str, ClassScore]
    baselines_with_sensors: dict[str, ClassScore]


class Leakage(msgspec.Struct, frozen=True):
    """How well a linear model predicts the labels of held-out groups, from cutting and from pauses."""

    measure: str  # "balanced_accuracy" or "rmse_um"
    rows: int
    by_chance: float
    from_cutting: float
    from_pauses: float


class StudyLine(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    rows: int
    rmse_um: float | None = None
    r2: float | None = None
    chip_accuracy: float | None = None
    class_accuracy: float | None = None
    class_accuracy_sd: float | None = None  # over seeds
    class_f1: float | None = None


class Study(msgspec.Struct, frozen=True):
    name: str
    title: str
    method: str
    lines: list[StudyLine]  # none where the data do not allow the study; `method` then says why


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    dataset: str
    simulated: bool
    model: str
    protocol: str
    tools: int
    wear_limit_um: float | None
    wear: Wear | None
    rows_without_estimate: int  # measured, but given no micrometres by the model, and so not in `wear`
    remaining_life: Life | None
    wear_class: Classes | None
    chip: Classes | None
    leakage: Leakage | None
    studies: list[Study]
    notes: list[str]
    rows: list[HeldOutRow]

    def __repr__(self) -> str:
        error = f", RMSE {self.wear.model.rmse_um:.1f} um" if self.wear else ""
        return f"<Evaluation of {self.model} on {self.tools} tools of {self.dataset}{error}>"
