"""How well the planner service does without a model.

    python -m benchmarks.day_one [DATASET...] [--machines 4] [--hours 36] [--seed 1]

For each data set: the error of the remaining life, by the counter alone and with the signals' trend. Each
tool is held out in turn, and the others are the earlier lives of its type. On a simulated fleet: how many
replacements are noticed from the signals when nobody reports them, and how often one is wrongly suspected.
"""

import argparse
import math
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import numpy as np

from toolwear.datasets.dataset import load_dataset
from toolwear.features.extract import extract
from toolwear.life.counter import EndedLife, learn_type_life
from toolwear.life.following import labelled_segments, read_row
from toolwear.life.remaining import RemainingLife
from toolwear.life.segments import summarise, window_values_of
from toolwear.life.trend import Trend, follow, without_suspicion
from toolwear.messages.records import Window
from toolwear.simulation.machine import simulated_fleet
from toolwear.simulation.stream import Sampling, machine_messages

START = datetime(2026, 1, 5, tzinfo=UTC)


def lives_of(dataset):
    """For each tool: its age and rise after each row within its life, and how that life ended."""
    for rows in dataset.by_tool().values():
        measured = [(0.0, 0.0), *((row.cutting_min, row.wear_um) for row in rows if row.wear_um is not None)]
        ages_min, wears_um = zip(*measured, strict=True)
        worn_out = max(wears_um) >= dataset.wear_limit_um
        life_min = float(np.interp(dataset.wear_limit_um, np.maximum.accumulate(wears_um), ages_min))
        trend, course = Trend(), []
        for row, labelled in zip(
            rows, labelled_segments(read_row(dataset, row) for row in rows), strict=True
        ):
            if row.cutting_min <= life_min:
                trend = follow(trend, labelled.segment, START, (), was_new=True)
                course.append((row.cutting_min, trend.worn_rises))
        ratios = {channel: math.exp(rise) for channel, rise in trend.worn_rises.items()}
        yield course, EndedLife(life_min, "worn" if worn_out else "scheduled", trends=ratios)


def score_remaining_life(path):
    """Over the second half of each life, where the decision falls."""
    dataset = load_dataset(path)
    lives, errors, covered = list(lives_of(dataset)), defaultdict(list), defaultdict(list)
    for course, ending in lives:
        learnt = learn_type_life(None, dataset.wear_limit_um, [e for _, e in lives if e is not ending])
        course = [(age, rises) for age, rises in course if 0 < ending.cutting_min <= 2 * age]
        for name in ("counter", "with trend") if ending.end_reason == "worn" and course else ():
            left = [
                RemainingLife(learnt.remaining_min(0, age, {} if name == "counter" else r))
                for age, r in course
            ]
            low, middle, high = np.array([(one.low_min, one.median_min, one.high_min) for one in left]).T
            true = ending.cutting_min - np.array([age for age, _ in course])
            errors[name].append(np.mean(abs(middle - true)) / ending.cutting_min)
            covered[name].append(np.mean((low <= true) & (true <= high)))
    for name, by_tool in errors.items():
        print(
            f"{dataset.name}, {len(by_tool)} tools, {name}: mean error {np.mean(by_tool):.0%} of the life"
            f" (median tool {median(by_tool):.0%}); 90% interval covers {np.mean(covered[name]):.0%}"
        )


def segments_of(machine, hours):
    """The pocket, time and summary of each segment. The summary is None where the tool was replaced."""
    windows = []
    for message in machine_messages(machine, START, 3600 * hours, Sampling(sound_every_s=None)):
        if isinstance(message, Window):
            features = extract("sensors", message.channels, message.header.context.conditions)
            windows.append(window_values_of(features, {}))
        elif message.kind == "replacement":
            yield message.context.tool, message.time, None
        elif message.kind == "stretch":
            minutes = (message.cutting_clock_s - message.stretch_clock_s) / 60
            yield (
                message.context.tool,
                message.stretch_time,
                summarise(windows, minutes, message.context),
            )
            windows = []


def score_noticing(fleet, hours):
    """The old tool's trend runs on, as if unreported, beside the new tool's own for the first 30 segments."""
    wrong, delays, replacements = 0, [], 0
    for machine in fleet:
        trends, unreported, new = defaultdict(Trend), {}, set()
        for pocket, time, segment in segments_of(machine, hours):
            if segment is None:
                if pocket in trends:
                    unreported[pocket] = trends.pop(pocket), pocket in new, 0
                new.add(pocket)
                continue
            trends[pocket] = follow(trends[pocket], segment, time, (), was_new=pocket in new)
            wrong += trends[pocket].suspected_change_at is not None
            trends[pocket] = without_suspicion(trends[pocket])
            if pocket in unreported:
                trend, was_new, count = unreported.pop(pocket)
                trend, count = follow(trend, segment, time, (), was_new=was_new), count + 1
                delays += [count] * (trend.suspected_change_at is not None)
                if trend.suspected_change_at or count == 30:
                    replacements += 1
                else:
                    unreported[pocket] = trend, was_new, count
    print(f"Simulated: noticed {len(delays)} of {replacements} replacements, in {median(delays)} segments")
    print(f"Simulated: {wrong} wrong suspicions in {len(fleet) * hours / 168:.1f} machine-weeks")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="*", type=Path)
    parser.add_argument("--machines", type=int, default=4)
    parser.add_argument("--hours", type=float, default=36)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for path in options.datasets:
        score_remaining_life(path)
    if options.machines:
        score_noticing(simulated_fleet(options.machines, options.seed), options.hours)


if __name__ == "__main__":
    main()
