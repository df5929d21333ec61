"""Life thrown away against late changes, for the schedule and for its rivals."""

from pathlib import Path
from textwrap import shorten

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toolwear.core.errors import ToolwearError
from toolwear.evaluation.backtest.report import BacktestReport, SetReport
from toolwear.evaluation.backtest.scores import PolicyComparison

_LOOKS = {
    "schedule": ("#0b6bcb", "o", "-"),
    "counter": ("#c2570c", "s", "--"),
    "load limit": ("#4d7c0f", "^", ":"),
}


def save_plot(report: BacktestReport, path: Path) -> None:
    columns = len(report.sets) + (report.pooled is not None)
    figure = Figure(figsize=(max(4.2 * columns, 7), 7.6), layout="constrained")
    upper, lower = figure.subplots(2, columns, squeeze=False)
    for one, trade, limits in zip(report.sets, upper, lower, strict=False):
        end = f"At {one.limit_um:g} um" if one.limit_um else "Over whole lives"
        _trade_off(trade, one.comparison, f"{shorten(one.title, 40, placeholder='...')}\n{end}")
        if len(one.limits) == 1 and one.comparison:
            _by_tool(limits, one.comparison)
        else:
            _by_limit(limits, one)
    if report.pooled:
        _trade_off(upper[-1], report.pooled, "All sets\nEach at its own limit")
        _by_tool(lower[-1], report.pooled)
    figure.suptitle(
        f"Held-out {report.hold_out}: lower and further left is better.\n"
        f"At the large marks a late change costs {report.late_cost_lives:g} tools. Lines show other costs."
    )
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise ToolwearError(f"Cannot write {path}: {error.strerror}.") from error


def _trade_off(axes: Axes, comparison: PolicyComparison | None, title: str) -> None:
    axes.set_title(f"{title}, {len(comparison.tools) if comparison else 0} tools", parse_math=False)
    if comparison:
        for name, score in comparison.scores.items():
            colour, marker, line = _LOOKS[name]
            late, thrown = zip(*((point.late, point.thrown_away) for point in score.curve), strict=True)
            axes.plot(
                late,
                thrown,
                color=colour,
                linestyle=line,
                marker=marker,
                markersize=3,
                label=name.capitalize(),
            )
            axes.plot(
                score.late, score.thrown_away, marker, color=colour, markersize=11, markeredgecolor="white"
            )
        axes.legend(frameon=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlim(left=-0.3)
    _finish(axes, "Late changes")


def _by_limit(axes: Axes, report: SetReport) -> None:
    for name, (colour, marker, line) in _LOOKS.items():
        scored = [
            (one.limit_um or 0, score)
            for one in report.limits
            if one.comparison and (score := one.comparison.scores.get(name))
        ]
        thrown = [score.thrown_away for _, score in scored]
        axes.plot([limit for limit, _ in scored], thrown, color=colour, marker=marker, linestyle=line)
        for limit, score in scored:  # in a line above the plot, since marks may lie on one another
            axes.annotate(
                str(score.late),
                (limit, 1),
                (0, -12 - 12 * list(_LOOKS).index(name)),
                xycoords=axes.get_xaxis_transform(),
                textcoords="offset points",
                ha="center",
                color=colour,
            )
    axes.set_ylim(top=1.15 * axes.get_ylim()[1])
    axes.set_title("At other limits (numbers: late changes)")
    axes.margins(x=0.1)
    _finish(axes, "Wear limit, um")


def _by_tool(axes: Axes, comparison: PolicyComparison) -> None:
    for name in comparison.scores:
        colour, marker, _ = _LOOKS[name]
        changes = [(getattr(tool, f"{name.replace(' ', '_')}_change_min"), tool) for tool in comparison.tools]
        # A tool that failed in its last row cut no further, and is drawn on the line.
        used = sorted(
            1 if tool.in_time_min < min(age_min, tool.crossing_min) else age_min / tool.crossing_min
            for age_min, tool in changes
        )
        axes.plot(range(1, len(used) + 1), used, marker, color=colour, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.axhline(1, color="grey", linewidth=1)
    axes.set_title("Each tool (on or above the line: late)")
    _finish(axes, "Tools, in order", "True life used at the change")


def _finish(axes: Axes, across: str, up: str = "Life thrown away") -> None:
    axes.set(xlabel=across, ylabel=up, ylim=(0, 1.12 * axes.get_ylim()[1]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
