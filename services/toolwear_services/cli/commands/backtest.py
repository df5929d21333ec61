"""`toolwear backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear.core.errors import ToolwearError
from toolwear_services.cli.options import json_option
from toolwear_services.cli.training_options import (
    check_cost_option,
    hold_out_option,
    late_cost_option,
    without_channel_option,
)

if TYPE_CHECKING:
    from toolwear.evaluation.backtest.report import BacktestReport
    from toolwear.evaluation.backtest.scores import PolicyComparison, RivalSaving
    from toolwear.evaluation.held_out import HoldOut

_POSITIVE = click.FloatRange(0, 1e6, min_open=True)
_HEADINGS = (
    "Limit um", "Tools", "Rule", "Thrown away", "Late", "Checks", "Cost", "Warning min (least)", "Life error",
    "Covered",
)  # fmt: skip


@click.command()
@click.argument("folders", metavar="DATASET...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--limit",
    "limits_um",
    metavar="UM",
    multiple=True,
    type=_POSITIVE,
    help="A wear limit; repeat for more. Default: five around the data set's.",
)
@late_cost_option
@check_cost_option
@click.option(
    "--at-row-ends",
    is_flag=True,
    help="Change tools only at the end of a row, as `predict` advises, and charge nothing for an overrun.",
)
@hold_out_option
@without_channel_option
@click.option(
    "--model", type=click.Choice(["tracker"]), help="Leave out the networks, which is much quicker."
)
@click.option("--folds", type=click.IntRange(2), help="Hold tools out in this many folds, not one at a time.")
@click.option(
    "--plot",
    default="backtest.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A PNG, SVG or PDF file.",
)
@json_option
def command(
    folders: tuple[Path, ...],
    limits_um: tuple[float, ...],
    late_cost: float | None,
    check_cost: float | None,
    at_row_ends: bool,
    hold_out: "HoldOut",
    excluded_channels: tuple[str, ...],
    model: str | None,
    folds: int | None,
    plot: Path,
    as_json: bool,
) -> None:
    """Compare the schedule with a tool-life counter and a load limit on held-out tools.

    Each tool is replayed under three rules that were made from the other tools alone. Several data sets are
    also scored together.
    """
    import msgspec

    from toolwear.datasets.dataset import load_dataset, without_channels
    from toolwear.evaluation.backtest.plot import save_plot
    from toolwear.evaluation.backtest.report import backtest
    from toolwear.scheduling.row_advice import Prices
    from toolwear.training.options import TrainOptions

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise ToolwearError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {plot}.")
    datasets = without_channels([load_dataset(folder) for folder in folders], excluded_channels)
    options = TrainOptions("tracker" if model else None)
    report = backtest(
        datasets,
        options,
        Prices.of(late_cost, check_cost),
        limits_um=limits_um,
        folds=folds,
        at_row_ends=at_row_ends,
        hold_out=hold_out,
    )
    if as_json:
        click.echo(msgspec.json.encode(report))
    else:
        _print(report)
    save_plot(report, plot)
    click.echo(f"Wrote {plot}", err=True)


def _print(report: "BacktestReport") -> None:
    from toolwear_services.cli.terminal import plain_console, table

    console = plain_console()
    for one in report.sets:
        console.print(f"{one.title}, with {one.model}", style="bold")
        console.print(
            table(_HEADINGS, [row for at in one.limits for row in _rows(at.limit_um, at.comparison)])
        )
        console.print(
            _summary(f"At {one.limit_um:g} um" if one.limit_um else "Over whole lives", one.comparison)
        )
        if left_out := next(at.left_out for at in one.limits if at.limit_um == one.limit_um):
            console.print(
                f"These tools are left out, because their true life is not known: {', '.join(left_out)}"
            )
        console.print()
    if report.pooled:
        console.print("All sets, each at its own limit", style="bold")
        console.print(table(_HEADINGS, _rows(None, report.pooled)))
        console.print(_summary("Together", report.pooled) + "\n")
    checks = "" if report.check_cost_lives is None else f" and a check {report.check_cost_lives:g}"
    console.print(
        "Thrown away and Life error are shares of each tool's true life. Cost is the number of new tools "
        f"paid for one whole life of cutting, where a late change costs {report.late_cost_lives:g} more"
        f"{checks}. Warning is the cutting time from the change to the end of the life. Life error is the "
        "mean error of the remaining life, and Covered is how often its 90% interval held the true value."
    )


def _rows(limit_um: float | None, comparison: "PolicyComparison | None") -> list[list[str]]:
    limit = f"{limit_um:g}" if limit_um else ""
    if comparison is None:
        return [[limit, "0"]]
    return [
        [
            *((limit, str(len(comparison.tools))) if rule == "schedule" else ("", "")),
            rule,
            f"{score.thrown_away:.1%}",
            str(score.late),
            str(score.checks),
            f"{score.cost_lives:.2f}",
            f"{score.warning_min:.1f} ({score.shortest_warning_min:.1f})",
            "-" if score.life_error is None else f"{score.life_error:.0%}, {score.life_error_min:.1f} min",
            "-" if score.life_coverage is None else f"{score.life_coverage:.0%}",
        ]
        for rule, score in comparison.scores.items()
    ]


def _summary(where: str, comparison: "PolicyComparison | None") -> str:
    if comparison is None:
        return f"{where}: no tool can be scored."
    return "\n".join(
        f"{where}: the schedule {_saving(saving, rival)}. "
        f"Late changes: {comparison.schedule.late}, against the {rival}'s {comparison.scores[rival].late}."
        for rival, saving in comparison.savings.items()
    )


def _saving(saving: "RivalSaving", rival: str) -> str:
    def amount(share: float) -> str:
        return f"{abs(share):.0%} {'less' if share >= 0 else 'more'}"

    def span(interval: tuple[float, float]) -> str:
        return "(95% interval of the saving: {:.0%} to {:.0%})".format(*interval)

    costs = f"costs {amount(saving.cost)}"
    if saving.thrown_away is None or saving.thrown_away_interval is None:
        return f"{costs} than the {rival} {span(saving.cost_interval)}, which throws no life away"
    thrown = (
        f"throws away {amount(saving.thrown_away)} life than the {rival} {span(saving.thrown_away_interval)}"
    )
    return f"{thrown}, and {costs} {span(saving.cost_interval)}"
