"""What the schedule saves against a counter and a load limit on held-out tools of the real data sets.

python -m benchmarks.savings DATA [--sets NAME...] [--model tracker] [--tools]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.tables import print_table
from toolwear.datasets.dataset import load_dataset
from toolwear.evaluation.backtest.cases import BacktestCase, FoldCases
from toolwear.evaluation.backtest.scores import PolicyComparison, Score, compare
from toolwear.evaluation.held_out import held_out
from toolwear.scheduling.row_advice import Prices
from toolwear.training.options import TrainOptions

PLAIN, WITH_CHECKS = Prices(2.0), Prices(2.0, check_cost_lives=0.05)
# These two stand for a shop with a controller alone, which acts between cycles.
AT_ROW_ENDS = {"piecuch": (), "hannover": ("force_xy",)}  # with the channels that are left out
AT_ANY_TIME = ("nasa", "nuaa", "phm2010")


def cases_of(folder: Path, options: TrainOptions) -> list[BacktestCase]:
    dataset = load_dataset(folder).without_channels(AT_ROW_ENDS.get(folder.name, ()))
    return [
        case
        for fold in held_out(dataset, options)
        for case in FoldCases(folder.name, fold).at(dataset.wear_limit_um, folder.name in AT_ROW_ENDS)
    ]


def print_comparisons(found: dict[str, PolicyComparison]) -> None:
    def cell(score: Score | None) -> str:
        return f"{score.thrown_away:.0%}, {score.late}, {score.cost_lives:.2f}" if score else ""

    def share(saving: float | None, interval: tuple[float, float] | None) -> str:
        return f"{saving:.0%} ({interval[0]:.0%} to {interval[1]:.0%})" if interval else ""

    print_table(
        ["Life thrown away, late, cost", "Tools", "Counter", "Load limit", "toolwear", "Checks"],
        (
            [
                name,
                len(one.tools),
                *map(cell, (one.counter, one.load_limit, one.schedule)),
                one.schedule.checks,
            ]
            for name, one in found.items()
        ),
    )
    print_table(
        ["Saving, with its 95% interval", "Against the", "Less life thrown away", "Less cost"],
        (
            [
                name,
                rival,
                share(own.thrown_away, own.thrown_away_interval),
                share(own.cost, own.cost_interval),
            ]
            for name, one in found.items()
            for rival, own in one.savings.items()
        ),
    )


def print_tools(found: Sequence[PolicyComparison]) -> None:
    """The share of its true life that each tool had cut at its change."""
    print_table(
        ["Tool", "Life, min", "Counter", "Load limit", "toolwear", "With checks", "Checks"],
        (
            [
                f"{one.dataset} {one.tool}",
                one.crossing_min,
                *(
                    "" if age is None else f"{age / one.crossing_min:.0%}" + " late" * (age > one.in_time_min)
                    for age in (
                        one.counter_change_min,
                        one.load_limit_change_min,
                        one.schedule_change_min,
                        checked.schedule_change_min,
                    )
                ),
                checked.checks,
            ]
            for one, checked in zip(*(comparison.tools for comparison in found), strict=True)
        ),
    )


def main() -> None:
    every = [*AT_ROW_ENDS, *AT_ANY_TIME]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--sets", nargs="+", choices=every, default=every)
    parser.add_argument("--model", choices=["tracker"], help="leave the networks out")
    parser.add_argument("--tools", action="store_true", help="also print each tool's changes")
    arguments = parser.parse_args()
    options = TrainOptions(model=arguments.model, progress=False)
    cases = {name: cases_of(arguments.data / name, options) for name in every if name in arguments.sets}

    def scored(names: Sequence[str], prices: Prices = PLAIN) -> PolicyComparison:
        return compare([case for name in names for case in cases[name]], prices, late_costs=())

    found = {
        " without ".join([name, *left_out]): scored([name])
        for name, left_out in AT_ROW_ENDS.items()
        if name in cases
    }
    if measured := [name for name in AT_ANY_TIME if name in cases]:
        found[", ".join(measured)] = scored(measured)
        found["The same, with checks"] = scored(measured, WITH_CHECKS)
    if len(measured) < len(cases) > 1:
        found[f"All {len(cases)} sets, without checks"] = scored(list(cases))
        found[f"All {len(cases)} sets, with checks"] = scored(list(cases), WITH_CHECKS)
    print_comparisons(found)
    if arguments.tools:
        print_tools([scored(list(cases), prices) for prices in (PLAIN, WITH_CHECKS)])


if __name__ == "__main__":
    main()
