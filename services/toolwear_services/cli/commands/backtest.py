"""`toolwear backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear.core.errors import ToolwearError
from toolwear_services.cli.options import json_option

if TYPE_CHECKING:
    from toolwear.evaluation.backtest.report import BacktestReport
    from toolwear.evaluation.backtest.scores import PolicyComparison

_POSITIVE = click.FloatRange(0, 1e6, min_open=True)
_HEADINGS = (
    "Limit um", "Tools", "Rule", "Thrown away", "Late", "Cost", "Warning min (least)", "Life error", "Covered"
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
@click.option(
    "--late-cost",
    metavar="TOOLS",
    type=_POSITIVE,
    help="What passing the limit costs, in new tools. Default: the schedule's.",
)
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
    model: str | None,
    folds: int | None,
    plot: Path,
    as_json: bool,
) -> None:
    """Compare the schedule with a tool-life counter on held-out tools.

    Each tool is replayed with a model and a counter that were made from the other tools alone. Several data
    sets are also scored together.
    """
    import msgspec

    from toolwear.datasets.dataset import load_dataset
    from toolwear.evaluation.backtest.plot import save_plot
    from toolwear.evaluation.backtest.report import backtest
    from toolwear.training.options import TrainOptions

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise ToolwearError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {plot}.")
    datasets = [load_dataset(folder) for folder in folders]
    options = TrainOptions("tracker" if model else None)
    report = backtest(datasets, options, late_cost, limits_um=limits_um, folds=folds)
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
            table(_HEADINGS, [row for at in one.limits for row in _rows(f"{at.limit_um:g}", at.comparison)])
        )
        console.print(f"At {one.limit_um:g} um: {_summary(one.comparison)}")
        if left_out := next(at.left_out for at in one.limits if at.limit_um == one.limit_um):
            console.print(
                f"These tools are left out, because their true life is not known: {', '.join(left_out)}"
            )
        console.print()
    if report.pooled:
        console.print("All sets, each at its own limit", style="bold")
        console.print(table(_HEADINGS, _rows("", report.pooled)))
        console.print(f"Together: {_summary(report.pooled)}\n")
    console.print(
        "Thrown away and Life error are shares of each tool's true life. Cost is the number of new tools "
        f"paid for one whole life of cutting, where a late change costs {report.late_cost_lives:g} more. "
        "Warning is the cutting time from the change to the wear limit. Life error is the mean error of the "
        "remaining life, and Covered is how often its 90% interval held the true value."
    )


def _rows(limit: str, comparison: "PolicyComparison | None") -> list[list[str]]:
    if comparison is None:
        return [[limit, "0"]]
    policies = (
        (limit, str(len(comparison.tools)), "schedule", comparison.schedule),
        ("", "", "counter", comparison.counter),
    )
    return [
        [
            *names,
            f"{score.thrown_away:.1%}",
            str(score.late),
            f"{score.cost_lives:.2f}",
            f"{score.warning_min:.1f} ({score.shortest_warning_min:.1f})",
            f"{score.life_error:.0%}, {score.life_error_min:.1f} min",
            f"{score.life_coverage:.0%}",
        ]
        for *names, score in policies
    ]


def _summary(comparison: "PolicyComparison | None") -> str:
    if comparison is None:
        return "no tool can be scored."
    late = f"Late changes: {comparison.schedule.late}, against the counter's {comparison.counter.late}"
    if comparison.saving is None or comparison.saving_interval is None:
        return f"the counter throws no life away. {late}."
    low, high = comparison.saving_interval
    less = "less" if comparison.saving >= 0 else "more"
    return (
        f"the schedule throws away {abs(comparison.saving):.0%} {less} life "
        f"(95% interval of the saving: {low:.0%} to {high:.0%}). {late}."
    )
