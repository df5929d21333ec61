"""The backtest of one or more data sets."""

import math
from collections.abc import Sequence

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.backtest.counter import counter_forecasts
from toolwear.evaluation.backtest.lives import forecasts_of, histories_of
from toolwear.evaluation.backtest.scores import BacktestCase, PolicyComparison, compare
from toolwear.evaluation.held_out import held_out
from toolwear.life.following import labelled_segments
from toolwear.plant.calendar import ScheduleSettings
from toolwear.training.options import TrainOptions

LIMIT_SHARES = (0.75, 0.875, 1.0, 1.125, 1.25)  # of a data set's own limit


class AtLimit(msgspec.Struct, frozen=True):
    limit_um: float
    left_out: list[str]  # tools that never reached it, so that their true life is not known
    comparison: PolicyComparison | None


class SetReport(msgspec.Struct, frozen=True):
    name: str
    simulated: bool
    model: str
    limit_um: float
    limits: list[AtLimit]

    @property
    def title(self) -> str:
        needs_prefix = self.simulated and "simulated" not in self.name.casefold()
        return f"Simulated: {self.name}" if needs_prefix else self.name

    @property
    def comparison(self) -> PolicyComparison | None:
        return next(one.comparison for one in self.limits if one.limit_um == self.limit_um)


class BacktestReport(msgspec.Struct, frozen=True):
    late_cost_lives: float
    sets: list[SetReport]
    pooled: PolicyComparison | None  # of several sets, each at its own limit


def backtest(
    datasets: Sequence[Dataset],
    options: TrainOptions,
    late_cost_lives: float | None = None,
    *,
    limits_um: Sequence[float] = (),
    folds: int | None = None,
) -> BacktestReport:
    """The first of `limits_um` stands in for a data set's own limit."""
    if late_cost_lives is None:
        late_cost_lives = ScheduleSettings().late_cost_lives
    if not all(0 < number < math.inf for number in (late_cost_lives, *limits_um)):
        raise ToolwearError("The wear limits and the cost of a late change must be numbers above 0.")
    if len({dataset.name for dataset in datasets}) < len(datasets):
        raise ToolwearError("Two of the data sets have the same name. Give each once.")
    limits = [_limits_um(dataset, limits_um) for dataset in datasets]
    sets, pooled = [], []
    for dataset, (own_um, every_um) in zip(datasets, limits, strict=True):
        model, cases = _cases(dataset, options, every_um, folds)
        tools = list(dataset.by_tool())
        results = [
            AtLimit(
                limit,
                [tool for tool in tools if all(case.tool != tool for case in at_limit)],
                compare(at_limit, late_cost_lives) if at_limit else None,
            )
            for limit, at_limit in cases.items()
        ]
        sets.append(SetReport(dataset.name, dataset.simulated, model, own_um, results))
        pooled += cases[own_um]
    return BacktestReport(
        late_cost_lives, sets, compare(pooled, late_cost_lives) if pooled and len(sets) > 1 else None
    )


def _limits_um(dataset: Dataset, asked_um: Sequence[float]) -> tuple[float, list[float]]:
    worst_um = max((row.wear_um for row in dataset.rows if row.wear_um is not None), default=None)
    if worst_um is None:
        raise ToolwearError(f"A backtest needs measured wear, and {dataset.name} has no `wear_um`.")
    own_um = asked_um[0] if asked_um else dataset.wear_limit_um
    if own_um is None:
        raise ToolwearError(f"{dataset.name} has no wear_limit_um. Set it in dataset.toml, or give --limit.")
    every_um = sorted(set(asked_um or [own_um * share for share in LIMIT_SHARES]))
    if worst_um < every_um[0]:
        raise ToolwearError(
            f"No tool of {dataset.name} reaches {every_um[0]:g} um: the highest wear is {worst_um:g} um. "
            "Give a lower --limit."
        )
    return own_um, every_um


def _cases(
    dataset: Dataset, options: TrainOptions, limits_um: Sequence[float], folds: int | None
) -> tuple[str, dict[float, list[BacktestCase]]]:
    cases: dict[float, list[BacktestCase]] = {limit: [] for limit in limits_um}
    for fold in held_out(dataset, options, folds):
        if fold.bundle.tracker is None:
            raise ToolwearError(f"With {fold.name} held out, no tool of {dataset.name} has measured wear.")
        training = histories_of(labelled_segments(fold.training))
        tools = histories_of(labelled_segments(fold.held_out, fold.bundle.infer))
        forecasts = [forecasts_of(fold.bundle.tracker, tool, limits_um) for tool in tools]
        for limit in limits_um:
            counters = counter_forecasts(training, tools, limit)
            for tool, schedule, counter in zip(tools, forecasts, counters, strict=False):
                if crossing_min := tool.crossing_min(limit):
                    group = tool.segments[0].group
                    cases[limit].append(
                        BacktestCase(dataset.name, tool.tool, group, crossing_min, schedule[limit], counter)
                    )
    return fold.bundle.card.model, cases
