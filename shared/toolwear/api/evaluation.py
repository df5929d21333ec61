"""Judging a model on held-out tools."""

from collections.abc import Sequence
from os import PathLike

from toolwear.api.arguments import checked
from toolwear.api.datasets import AnyPath, as_dataset
from toolwear.datasets.dataset import Dataset
from toolwear.evaluation.backtest import report
from toolwear.evaluation.backtest.report import BacktestReport
from toolwear.evaluation.held_out import HoldOut
from toolwear.evaluation.results import Evaluation
from toolwear.scheduling.row_advice import Prices
from toolwear.training.options import TrainOptions


@checked
def evaluate(
    dataset: Dataset | AnyPath,
    *,
    model: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    folds: int | None = None,
    hold_out: HoldOut = "tools",
    progress: bool = True,
) -> Evaluation:
    """Measure a model's accuracy on held-out tools beside simple rivals, as `toolwear evaluate` does.

    A model is trained for each fold, so this takes several times as long as `train`. It needs the
    `train` extra.

    Parameters
    ----------
    dataset : Dataset, str or path
        Labelled rows of at least two tools or groups.
    model, epochs, seed, progress
        As for `train`.
    folds : int, optional
        The number of folds. By default each tool is held out alone, but a data set with sound or with
        over 20 tools gets five folds.
    hold_out : str
        "machines" holds out whole machines in place of tools, by the `machine` column.

    Returns
    -------
    Evaluation
        Its attributes are the keys of `toolwear evaluate --json`. `wear.model.rmse_um` is the root mean
        square error in micrometres. `wear`, `wear_class` and `chip` are None without their labels.
        `remaining_life.model.error` is the error of the remaining life, as a share of the true life.
        `notes` says what limits the figures, and `rows` has each held-out estimate.

    Raises
    ------
    ToolwearError
        If there are fewer than two tools, or a fold has nothing to learn from.
    """
    from toolwear.evaluation.evaluate import evaluate

    return evaluate(
        as_dataset(dataset), TrainOptions(model, epochs, seed, progress), folds, hold_out=hold_out
    )


@checked
def backtest(
    datasets: Dataset | AnyPath | Sequence[Dataset | AnyPath],
    *,
    late_cost_lives: float | None = None,
    check_cost_lives: float | None = None,
    at_row_ends: bool = False,
    limits_um: float | Sequence[float] = (),
    model: str | None = None,
    folds: int | None = None,
    hold_out: HoldOut = "tools",
    progress: bool = True,
) -> BacktestReport:
    """Compare the schedule's changes with a counter's and a load limit's, as `toolwear backtest` does.

    Parameters
    ----------
    datasets : Dataset, str or path, or a list of them
        Rows with measured wear or with `ended`. Several data sets are also scored together.
    late_cost_lives : float, optional
        What passing the wear limit costs, in new tools. The default is the schedule's, which is 2.
    check_cost_lives : float, optional
        What a check costs, in new tools. Without it, the schedule makes none.
    at_row_ends : bool
        Whether tools are changed only at the end of a row. A late change then pays nothing for its overrun.
    limits_um : float or list of float
        Wear limits in micrometres. The first stands in for each data set's own limit. The default is five
        around that.
    model : str, optional
        "tracker" leaves out the networks, which is much quicker.
    folds : int, optional
        The number of folds. By default each tool is held out alone.
    hold_out : str
        "machines" holds out whole machines in place of tools, by the `machine` column.
    progress : bool
        Whether to show progress bars on standard error.

    Returns
    -------
    BacktestReport
        Its attributes are the keys of `toolwear backtest --json`. `sets[0].comparison` has a `schedule`,
        a `counter` and a `load_limit`, each with `thrown_away` (a share of the true life), `late` (a count)
        and `cost_lives` (new tools for each whole life cut). It is None if no tool's true life is known.

    Raises
    ------
    ToolwearError
        If no tool of a data set has a known life: none reaches a wear limit, and none `ended` worn out.
    """
    several = [datasets] if isinstance(datasets, Dataset | str | PathLike) else datasets
    return report.backtest(
        [as_dataset(one) for one in several],
        TrainOptions(model, progress=progress),
        Prices.of(late_cost_lives, check_cost_lives),
        limits_um=[limits_um] if isinstance(limits_um, float) else limits_um,
        folds=folds,
        at_row_ends=at_row_ends,
        hold_out=hold_out,
    )
