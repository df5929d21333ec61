"""The backtest of one or more data sets."""

import math
from collections.abc import Sequence

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.register import END_OF_LIFE_REASONS
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.backtest.cases import BacktestCase, FoldCases
from toolwear.evaluation.backtest.scores import PolicyComparison, compare
from toolwear.evaluation.held_out import HoldOut, held_out
from toolwear.scheduling.row_advice import Prices
from toolwear.training.options import TrainOptions

LIMIT_SHARES = (0.75, 0.875, 1.0, 1.125, 1.25)  # of a data set's own limit


class AtLimit(msgspec.Struct, frozen=True):
    limit_um: float | None  # a data set with `ended` needs none
    left_out: list[str]  # tools whose true life is not known, as they neither reached it nor were worn out
    comparison: PolicyComparison | None


class SetReport(msgspec.Struct, frozen=True):
    name: str
    simulated: bool
    model: str
    limit_um: float | None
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
    check_cost_lives: float | None
    at_row_ends: bool
    hold_out: HoldOut


def backtest(
    datasets: Sequence[Dataset],
    options: TrainOptions,
    prices: Prices,
    *,
    limits_um: Sequence[float] = (),
    folds: int | None = None,
    at_row_ends: bool = False,
    hold_out: HoldOut = "tools",
) -> BacktestReport:
    """The first of `limits_um` stands in for a data set's own limit."""
    if not all(0 < limit < math.inf for limit in limits_um):
        raise ToolwearError("The wear limits must be numbers above 0.")
    if len({dataset.name for dataset in datasets}) < len(datasets):
        raise ToolwearError("Two of the data sets have the same name. Give each once.")
    if limits_um and all(row.wear_um is None for dataset in datasets for row in dataset.rows):
        raise ToolwearError("A wear limit needs measured wear, and there is no `wear_um`. Leave out --limit.")
    limits = [_limits_um(dataset, limits_um) for dataset in datasets]
    sets = []
    pooled: list[BacktestCase] = []
    for dataset, (own_um, every_um) in zip(datasets, limits, strict=True):
        cases: dict[float | None, list[BacktestCase]] = {limit: [] for limit in every_um}
        for fold in held_out(dataset, options, folds, hold_out=hold_out):
            tools, model = FoldCases(dataset.name, fold), fold.bundle.card.model
            for limit, at_limit in cases.items():
                at_limit += tools.at(limit, at_row_ends)
        results = [
            AtLimit(
                limit,
                [tool for tool in dataset.by_tool() if all(case.history.tool != tool for case in at_limit)],
                compare(at_limit, prices) if at_limit else None,
            )
            for limit, at_limit in cases.items()
        ]
        sets.append(SetReport(dataset.name, dataset.simulated, model, own_um, results))
        pooled += cases[own_um]
    together = compare(pooled, prices) if pooled and len(sets) > 1 else None
    return BacktestReport(
        prices.late_cost_lives, sets, together, prices.check_cost_lives, at_row_ends, hold_out
    )


def _limits_um(dataset: Dataset, asked_um: Sequence[float]) -> tuple[float | None, Sequence[float | None]]:
    """The data set's own limit, and all at which it is scored."""
    worst_um = max((row.wear_um for row in dataset.rows if row.wear_um is not None), default=None)
    has_ends = any(row.ended in END_OF_LIFE_REASONS for row in dataset.rows)
    if worst_um is None and not has_ends:
        raise ToolwearError(
            f"A backtest needs tools whose true life is known. {dataset.name} has no `wear_um`, "
            f"and no tool whose `ended` is one of {', '.join(END_OF_LIFE_REASONS)}."
        )
    own_um = asked_um[0] if asked_um and worst_um is not None else dataset.wear_limit_um
    # `ended` says when a tool was worn out by the shop's own limit, and nothing about other limits.
    if worst_um is None or (has_ends and not asked_um):
        return own_um, [own_um]
    if own_um is None:
        raise ToolwearError(f"{dataset.name} has no wear_limit_um. Set it in dataset.toml, or give --limit.")
    every_um = sorted(set(asked_um or [own_um * share for share in LIMIT_SHARES]))
    if worst_um < every_um[0] and not has_ends:
        raise ToolwearError(
            f"No tool of {dataset.name} reaches {every_um[0]:g} um: the highest wear is {worst_um:g} um. "
            "Give a lower --limit."
        )
    return own_um, every_um
