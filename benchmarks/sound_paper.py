"""The sound paper's experiment on the simulator, at its size, as the tables of docs/figures/papers.md.

python -m benchmarks.sound_paper [--runs 3] [--model compact-cnn]

Each run of the paper's network takes up to a quarter of an hour on one core, and there are two speeds.
"""

import argparse
import time
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.sound import KINDS, SIMULATED, print_table
from toolwear.core.vocabulary import WEAR_CLASSES, WearClass
from toolwear.datasets.dataset import DatasetRow
from toolwear.evaluation.scores import ClassScore, score_classes
from toolwear.features.sound import sound_features
from toolwear.life.following import FeatureRow
from toolwear.models.bundle import Bundle
from toolwear.simulation.cutting import CUTTERS, MATERIALS, Operation
from toolwear.simulation.recording import CuttingState, record
from toolwear.simulation.sensors import draw_rig, sensors_of
from toolwear.simulation.toolpath import Toolpath
from toolwear.simulation.wear import draw_tool, scatter
from toolwear.training.fit import train_on
from toolwear.training.options import TrainOptions
from toolwear.training.splits import paper_split

CLIPS = {520: (175, 200, 188, 181), 635: (172, 181, 188, 203)}  # at each speed, in WEAR_CLASSES
WEAR_UM: Mapping[WearClass, tuple[float, float]] = {
    "idle": (0, 0),
    "fresh": (0, 0),
    "moderate": (100, 200),
    "worn": (300, 400),
}
FEED_MM_MIN, DEPTH_MM, CLIP_S = 60.0, 1.0, 10.0
TOOLS = 8  # on a machine. The paper does not say how many it used
OTHER_MACHINES, CLIPS_THERE = 10, (4, 4, 4, 4)


def clips_of(rpm: int, machine: int, counts: Sequence[int]) -> list[FeatureRow]:
    """Dry slots in steel at a constant feed, with the paper's cutter."""
    cutter = next(one for one in CUTTERS if (one.diameter_mm, one.teeth) == (16, 4))
    steel = next(one for one in MATERIALS if one.name == "steel")
    operation = Operation("slot", cutter, steel, rpm, FEED_MM_MIN / rpm, DEPTH_MM, immersion=1.0, wet=False)
    rng = np.random.default_rng(machine)
    rig, tools = draw_rig(rng), [draw_tool(rng, cutter) for _ in range(TOOLS)]
    rng, rows = np.random.default_rng([machine, rpm]), []
    for name, count in zip(WEAR_CLASSES, counts, strict=True):
        feed, edges_s = np.array([float(name != "idle")]), np.array([0, 3 * CLIP_S])
        toolpath = Toolpath(edges_s, feed, edges_s * feed)
        for number in rng.integers(TOOLS, size=count):
            wear_um, hardness = rng.uniform(*WEAR_UM[name]), scatter(rng, 0.03)
            state = CuttingState(rig, operation, toolpath, tools[number], wear_um, hardness)
            channels = record(rng, state, sensors_of("sound"), CLIP_S, CLIP_S)
            row = DatasetRow(f"{machine}-{number}", wear_class=name, conditions=operation.conditions())
            rows.append(FeatureRow.of(row, (sound_features(channels, row.conditions),)))
    return rows


def score_of(bundle: Bundle, rows: Sequence[FeatureRow]) -> ClassScore:
    inferences = bundle.infer([row.features[0] for row in rows])
    score = score_classes(
        WEAR_CLASSES, [row.wear_class for row in rows], [one.wear_class for one in inferences]
    )
    assert score
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--model", choices=KINDS, default="paper-cnn")
    arguments = parser.parse_args()
    for rpm, counts in CLIPS.items():
        clips = clips_of(rpm, 0, counts)
        elsewhere = [
            row for machine in range(OTHER_MACHINES) for row in clips_of(rpm, machine + 1, CLIPS_THERE)
        ]
        for seed in range(arguments.runs):
            started_s = time.process_time()
            options = TrainOptions(arguments.model, seed=seed, split="paper")
            bundle = train_on(SIMULATED, clips, options)
            training, *parts = paper_split(clips, seed)
            validation, test, other = (score_of(bundle, part) for part in (*parts, elsewhere))
            print(f"\n## {rpm} rpm, run {seed + 1}: {len(training)} training clips,", end=" ")
            print(f"{time.process_time() - started_s:.0f} s of CPU\n")
            scores = {"Validation": validation, "Test": test, "Other machines and tools": other}
            print_table(
                ["Clips", "Number", "Right"],
                [[name, str(score.rows), f"{score.accuracy:.2%}"] for name, score in scores.items()],
            )
            print()
            print_table(
                ["Test class", "Precision", "Recall", "F1", *(f"Taken for {name}" for name in test.classes)],
                [
                    [
                        name,
                        *(f"{share:.2f}" for share in (one.precision, one.recall, one.f1)),
                        *map(str, taken),
                    ]
                    for (name, one), taken in zip(test.classes.items(), test.confusion, strict=True)
                ],
            )
            print(flush=True)


if __name__ == "__main__":
    main()
