"""The default model's accuracy on held-out tools, as the tables of docs/figures/accuracy.md.

python -m benchmarks.accuracy [DATASET...] [--simulated TOOLS] [--model tracker] [--table wear|coverage]

Without --table, each data set gets its own tables. --without-channel leaves a channel out where a set has it.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.carry_over import print_coverage
from benchmarks.tables import print_table
from toolwear.core.vocabulary import SENSOR_FAULT, UNFAMILIAR
from toolwear.datasets.dataset import Dataset, load_dataset, without_channels
from toolwear.evaluation.evaluate import evaluate
from toolwear.evaluation.held_out import HoldOut
from toolwear.evaluation.results import Evaluation, Wear
from toolwear.evaluation.scores import WearScore, rmse
from toolwear.simulation.datasets import write_simulated
from toolwear.training.options import TrainOptions

SIMULATION_SEED = 7


def print_figures(found: Evaluation, wear: Wear) -> None:
    def best(scores: dict[str, WearScore]) -> WearScore | None:
        return min(scores.values(), key=lambda score: score.rmse_um, default=None)

    scores = {
        "Best simple model without sensors": best(wear.baselines_without_sensors),
        "Best simple model with sensors": best(wear.baselines_with_sensors),
        "Counter only": wear.counter_only,
        "Network only": wear.network_only,
        "Fused": wear.model,
    }
    print(f"## {found.dataset}: {found.tools} tools, {found.protocol}\n")
    print_table(
        ["Model", "RMSE, um", "Near the limit", "MAE"],
        ([name, one.rmse_um, one.near_limit_rmse_um, one.mae_um] for name, one in scores.items() if one),
    )
    width_um = wear.model.mean_width_um or 0.0
    rmses = width_um / wear.model.rmse_um
    print(f"Coverage {wear.model.coverage:.1%}, width {width_um:.0f} um = {rmses:.2f} RMSE.")
    for flag in (UNFAMILIAR, SENSOR_FAULT):
        print(f"{flag}: {sum(flag in row.flags for row in found.rows)} of {len(found.rows)} rows.")
    if gain := wear.sensor_gain:
        print(f"Gain {gain.gain_um:.1f} um (95%: {gain.low_um:.1f} to {gain.high_um:.1f}). By tool:")
        print(", ".join(f"{tool.tool} {tool.gain_um:+.0f}" for tool in gain.tools), end="\n\n")
    lost = [(line.name, line.rmse_um) for study in found.studies for line in study.lines if line.rmse_um]
    print_table(
        ["Sensors", "RMSE, um", "Growth"],
        ([name, rmse_um, f"{rmse_um / wear.model.rmse_um - 1:+.0%}"] for name, rmse_um in lost),
    )


def print_operation_changes(dataset: Dataset, found: Evaluation) -> None:
    """If a heavier cut were mistaken for wear, the error would jump up on entering it and down on leaving."""
    jumps_um = defaultdict(list)
    for before, after, earlier, later in zip(
        dataset.rows, dataset.rows[1:], found.rows, found.rows[1:], strict=False
    ):
        errors_um = np.diff(np.array([[one.measured_um, one.wear_um] for one in (earlier, later)], float))
        if before.tool == after.tool and np.isfinite(errors_um).all():
            transition = (
                "same operation"
                if before.operation == after.operation
                else f"{before.operation} to {after.operation}"
            )
            jumps_um[transition].append(errors_um[1, 0] - errors_um[0, 0])
    if len(jumps_um) > 1:
        print_table(
            ["Transition", "Count", "Mean jump in the error, um", "RMS jump"],
            (
                [transition, len(some), float(np.mean(some)), rmse(np.array(some))]
                for transition, some in sorted(jumps_um.items())
            ),
        )


def print_details(datasets: Sequence[Dataset], options: TrainOptions) -> None:
    for dataset in datasets:
        found = evaluate(dataset, options, studies=["missing"])
        if found.wear:
            print_figures(found, found.wear)
            print_operation_changes(dataset, found)


def print_wear(datasets: Sequence[Dataset], options: TrainOptions) -> None:
    """A line for each data set by tool, and by machine where it has several."""

    def line(dataset: Dataset, hold_out: HoldOut) -> list[object]:
        found = evaluate(dataset, options, hold_out=hold_out)
        title = f"{found.dataset}, {hold_out} held out"
        if (wear := found.wear) is None:
            return [title, *[""] * 7, found.rows_without_estimate]
        simple = wear.baselines_without_sensors | wear.baselines_with_sensors
        best = min(simple, key=lambda name: simple[name].rmse_um)
        near_um = [one.near_limit_rmse_um for one in simple.values() if one.near_limit_rmse_um]
        return [
            title,
            f"{simple[best].rmse_um:.1f}, {best.replace('_', ' ')}",
            wear.model.rmse_um,
            min(near_um, default=""),
            wear.model.near_limit_rmse_um or "",
            simple["monotone_in_time"].rmse_um,
            wear.counter_only.rmse_um if wear.counter_only else "",
            f"{wear.model.coverage:.0%}",
            found.rows_without_estimate,
        ]

    every: tuple[HoldOut, ...] = ("tools", "machines")
    print_table(
        [
            *("RMSE, um", "Best simple model", "toolwear", "Near the limit: best simple model", "toolwear"),
            *("Without sensors: monotone in time", "toolwear", "Coverage", "Rows without micrometres"),
        ],
        (
            line(dataset, hold_out)
            for dataset in datasets
            for hold_out in every
            if hold_out == "tools" or len({row.machine for row in dataset.rows}) > 1
        ),
    )


def main() -> None:
    tables = {None: print_details, "wear": print_wear, "coverage": print_coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", type=Path)
    parser.add_argument("--simulated", type=int, default=0, metavar="TOOLS")
    parser.add_argument("--model", choices=["tracker"], help="leave the network out")
    parser.add_argument("--table", choices=["wear", "coverage"])
    parser.add_argument("--without-channel", action="append", default=[], metavar="CHANNEL")
    arguments = parser.parse_args()
    datasets = [load_dataset(folder) for folder in arguments.datasets]
    with tempfile.TemporaryDirectory() as scratch:
        if count := arguments.simulated:
            datasets.append(write_simulated(Path(scratch) / "tools", "sensors", count, SIMULATION_SEED))
        options = TrainOptions(model=arguments.model, progress=False)
        tables[arguments.table](without_channels(datasets, arguments.without_channel), options)


if __name__ == "__main__":
    main()
