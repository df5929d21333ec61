"""Each held-out tool with the three rules that were made without it."""

from collections.abc import Iterator
from dataclasses import dataclass

from toolwear.core.errors import ToolwearError
from toolwear.evaluation.backtest.counter import CounterReplay, counters
from toolwear.evaluation.backtest.lives import ToolHistory, TrueLife, histories_of
from toolwear.evaluation.backtest.load_limit import LoadLimit, load_limits
from toolwear.evaluation.backtest.schedule import ScheduleReplay
from toolwear.evaluation.held_out import Fold
from toolwear.life.following import labelled_segments


@dataclass(frozen=True, eq=False)
class BacktestCase:
    """One held-out tool whose true life is known."""

    dataset: str
    history: ToolHistory
    life: TrueLife
    at_row_ends: bool  # it can be changed only at a row's end, and a late change pays nothing for its overrun
    schedule: ScheduleReplay
    counter: CounterReplay
    load_limit: LoadLimit | None


class FoldCases:
    def __init__(self, dataset: str, fold: Fold) -> None:
        if fold.bundle.tracker is None:
            raise ToolwearError(f"With {fold.name} held out, no tool of {dataset} has `wear_um` or `ended`.")
        self._dataset, self._tracker = dataset, fold.bundle.tracker
        self._training = histories_of(labelled_segments(fold.training))
        self._tools = histories_of(labelled_segments(fold.held_out, fold.bundle.infer))

    def at(self, limit_um: float | None, at_row_ends: bool = False) -> Iterator[BacktestCase]:
        """There are none where no training tool shows how long a tool lasts."""
        given = self._training, self._tools, limit_um
        for tool, counter, load_limit in zip(
            self._tools, counters(*given), load_limits(*given), strict=False
        ):
            if life := tool.true_life(limit_um):
                schedule = ScheduleReplay(self._tracker, tool, limit_um)
                yield BacktestCase(self._dataset, tool, life, at_row_ends, schedule, counter, load_limit)
