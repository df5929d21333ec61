"""A simulated shop follows the change list, with drive loads and verdicts by eye and nothing else.

    python -m benchmarks.closed_loop [--seeds 101 102] [--types 3] [--cases short long no-loads no-checks]

It runs through the real planner service and schedule. The counter changes the same tools at the nominal life.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from benchmarks.tables import print_table
from tests.support.closed_loop import ClosedLoop
from tests.support.shop import another_database

LATE_COST, CHECK_COST = 2, 0.05  # in new tools
# The shop's settings, and the lives of each type that each line of the table is about.
CASES = {
    "short": ("60%", {"nominal_share": 0.6}, [(1, 10), (11, 20), (21, 30)]),
    "long": ("150%", {"nominal_share": 1.5}, [(1, 3), (4, 8)]),
    "no-loads": ("60%, no loads", {"nominal_share": 0.6, "loads": False}, [(1, 10), (21, 30)]),
    "no-checks": ("60%, no checks", {"nominal_share": 0.6, "checks": False}, [(1, 10), (21, 30)]),
}
HEADER = (
    "Nominal life",
    "Lives",
    "Rule",
    "Life used",
    "Late (90% interval)",
    "Broke",
    "Checks a life",
    "Cost",
)


def run(seed, types, lives, settings):
    """Each type's lives, as advised and by the counter."""
    with tempfile.TemporaryDirectory() as folder, closing(another_database(Path(folder))) as database:
        loop = ClosedLoop(database, seed, types, **settings)
        return loop.run(lives), [pocket.by_counter(lives) for pocket in loop.pockets]


def figures(lives):
    """A tool that breaks costs as much as a late one, and the rest of its life counts as thrown away."""
    used = sum(life.used for life in lives)
    late, broke = sum(life.is_late for life in lives), sum(life.tool.is_broken for life in lives)
    checks = np.mean([life.checks for life in lives])
    low, high = binomtest(late, len(lives)).proportion_ci(0.9)
    cost = (len(lives) * (1 + CHECK_COST * checks) + LATE_COST * (late + broke)) / used
    lateness = f"{late} of {len(lives)}, {late / len(lives):.0%} ({100 * low:.0f} to {100 * high:.0f})"
    return f"{used / len(lives):.0%}", lateness, broke, checks, f"{cost:.2f}"


def lines(options):
    for name, settings, spans in map(CASES.get, options.cases):
        runs = [run(seed, options.types, spans[-1][1], settings) for seed in options.seeds]
        for first, last in spans:
            for rule, results in zip(("toolwear", "Counter"), zip(*runs, strict=True), strict=True):
                lives = [life for types in results for own in types for life in own[first - 1 : last]]
                yield name, f"{first} to {last}", rule, *figures(lives)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101], help="one shop for each")
    parser.add_argument("--types", type=int, default=3, help="on each shop's one machine")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["short", "long"])
    print_table(HEADER, lines(parser.parse_args()))
    print(f"All of this is simulated. It took {time.process_time():.0f} s of CPU.")


if __name__ == "__main__":
    main()
