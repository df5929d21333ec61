"""The learning curve: wear error on held-out tools after 1, 2, 4 and 8 measured lives.

    python -m benchmarks.learning DATA/nasa DATA/nuaa

The recipe is the tracker's alone, as `toolwear retrain --model tracker` fits it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from toolwear.datasets.dataset import load_dataset
from toolwear.life.following import follow, labelled_segments
from toolwear.life.records import LabelledSegment
from toolwear.life.tracker import Tracker
from toolwear.shop.learning.replayed_entries import spread
from toolwear.training.rows import rows_of
from toolwear.training.tracker import fit_tracker

COUNTS = (1, 2, 4, 8)
Segments = Sequence[LabelledSegment]


def sparsely_measured(life: Segments, measurements: int) -> list[LabelledSegment]:
    kept = spread([one for one in life if one.wear_um is not None], measurements)
    return [one if one in kept else replace(one, wear_um=None) for one in life]


def errors(tracker: Tracker, life: Segments) -> Iterator[tuple[str, float]]:
    """For each label: its error and coverage, and after mid-life its error given one measurement."""
    labelled = [one for one in life if one.wear_um is not None]
    middle = spread(labelled, 2)[0] if labelled else None
    measured = None
    for one, state in zip(life, follow(tracker, life), strict=True):
        measured = measured and tracker.advance(measured, one.segment)
        if one.wear_um is None:
            continue
        estimate = tracker.estimate(state)
        yield "declined", estimate is None
        if estimate:
            yield "all", estimate.wear_um - one.wear_um
            yield "covered", estimate.wear_low_um <= one.wear_um <= estimate.wear_high_um
        if estimate and measured:
            yield "late", estimate.wear_um - one.wear_um
            yield "late, measured", tracker.estimate(measured).wear_um - one.wear_um
        if one is middle:
            measured = tracker.measure(state, one.wear_um)


def curve(lives: Sequence[Segments], measurements: int, draws: int) -> Iterator[str]:
    """Each draw's lives are added one to another, and it is tested on tools of no group among the first 8."""
    found: defaultdict[tuple[int, bool, str], list[float]] = defaultdict(list)
    order = np.random.default_rng(0).permutation(len(lives)).tolist()
    for draw in range(draws):
        # Every life is tested about equally often, and the same ones at each count.
        tested = [lives[order[(draw + n * 3) % len(lives)]] for n in range(max((len(lives) - 8) // 2, 1))]
        others = [life for life in lives if life[0].group not in {one[0].group for one in tested}]
        others = [others[place] for place in np.random.default_rng(draw).permutation(len(others))]
        for count in (count for count in COUNTS if count <= len(others)):
            segments = [one for life in others[:count] for one in sparsely_measured(life, measurements)]
            for use_signals in (True, False):
                if tracker := fit_tracker(segments, use_signals=use_signals):
                    for kind, value in (pair for life in tested for pair in errors(tracker, life)):
                        found[count, use_signals, kind].append(value)
    for count in COUNTS:
        rmse = [
            f"{np.sqrt(np.mean(np.square(found[count, use_signals, kind]))):.0f}"
            for kind in ("all", "late", "late, measured")
            for use_signals in (True, False)
        ]
        covered = np.mean(found[count, True, "covered"])
        late = f"{rmse[2]} -> {rmse[4]} | {rmse[3]} -> {rmse[5]}"
        declined = sum(found[count, True, "declined"])
        left_out = f" {declined} labels got no estimate, and are left out." if declined else ""
        yield f"| {count} | {rmse[0]} | {rmse[1]} | {covered:.0%} | {late} |{left_out}"


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--readings", "measurements", default=3, show_default=True, help="Measurements in each training life."
)
def main(folders: Sequence[Path], measurements: int) -> None:
    for folder in folders:
        dataset, by_tool = load_dataset(folder), defaultdict(list)
        for one in labelled_segments(rows_of(dataset, progress=False)):
            by_tool[one.tool].append(one)
        lives = [life for life in by_tool.values() if sum(one.wear_um is not None for one in life) >= 3]
        click.echo(
            f"\n{dataset.name}: {len(lives)} lives, at most {measurements} measurements each; RMSE in um\n"
        )
        click.echo("| Lives | Model | Counter | Coverage | Second half: model | Second half: counter |")
        click.echo("|---" * 6 + "|")
        for line in curve(lives, measurements, draws=len(lives)):
            click.echo(line)


if __name__ == "__main__":
    main()
