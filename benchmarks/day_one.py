"""How well the planner service does without a model.

    python -m benchmarks.day_one [DATASET...] [--machines 4] [--hours 36] [--seed 1]

For each data set: the error of the remaining life, by cutting time alone and with the signals. Each tool is
held out in turn, and its type's tracker is learnt from the others' ends, with no wear measured. On a
simulated fleet: how many replacements are noticed from the signals when nobody reports them, and how often
one is wrongly suspected.
"""

import argparse
import math
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from toolwear.core.register import END_OF_LIFE_REASONS
from toolwear.datasets.dataset import load_dataset
from toolwear.features.extract import extract
from toolwear.life.following import follow, labelled_segments, read_row
from toolwear.life.segments import summarise, window_values_of
from toolwear.life.trend import Trend, without_suspicion
from toolwear.life.trend import follow as follow_trend
from toolwear.messages.records import Window
from toolwear.simulation.machine import simulated_fleet
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear.training.tracker import fit_tracker

START = datetime(2026, 1, 5, tzinfo=UTC)


def lives_of(dataset):
    """Each tool's segments up to its wear limit, without micrometres, and its life if it got that far."""
    for rows in dataset.by_tool().values():
        measured = [(0.0, 0.0), *((row.cutting_min, row.wear_um) for row in rows if row.wear_um is not None)]
        ages_min, wears_um = zip(*measured, strict=True)
        limit_um = dataset.wear_limit_um or math.inf
        if max(wears_um) >= limit_um:
            life_min = float(np.interp(limit_um, np.maximum.accumulate(wears_um), ages_min))
        else:
            life_min = rows[-1].cutting_min if rows[-1].ended in END_OF_LIFE_REASONS else None
        count = 1 + sum(row.cutting_min < (life_min or math.inf) for row in rows)
        labelled = labelled_segments(read_row(dataset, row) for row in rows[:count])
        *life, last = (
            replace(one, wear_um=None, gauge_um=None, verdict=None, ended=None) for one in labelled
        )
        if life_min:  # the last row ends where the life did
            minutes = life_min - sum(one.segment.cutting_min for one in life)
            last = replace(last, segment=msgspec.structs.replace(last.segment, cutting_min=minutes))
        yield [*life, replace(last, ended="worn" if life_min else "scheduled")], life_min


def score_remaining_life(path):
    """Over the second half of each life, where the decision falls."""
    dataset = load_dataset(path)
    sound = [channel.name for channel in dataset.channels if channel.modality == "sound"]
    lives, errors, covered = list(lives_of(dataset)), defaultdict(list), defaultdict(list)
    for life, life_min in lives:
        others = [one for other, _ in lives if other[0].group != life[0].group for one in other]
        ages_min = np.cumsum([one.segment.cutting_min for one in life[:-1]])
        late = 2 * ages_min >= (life_min or math.inf)
        for name, use_signals in (("cutting time", False), ("with signals", True)) if late.any() else ():
            tracker = fit_tracker(others, use_signals=use_signals, sound_channels=sound)
            left = [tracker.remaining_life(state) for state in compress(follow(tracker, life), late)]
            low, middle, high = np.array([(one.low_min, one.median_min, one.high_min) for one in left]).T
            true = life_min - ages_min[late]
            errors[name].append(np.mean(abs(middle - true)) / life_min)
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
            trends[pocket] = follow_trend(trends[pocket], segment, time, (), was_new=pocket in new)
            wrong += trends[pocket].suspected_change_at is not None
            trends[pocket] = without_suspicion(trends[pocket])
            if pocket in unreported:
                trend, was_new, count = unreported.pop(pocket)
                trend, count = follow_trend(trend, segment, time, (), was_new=was_new), count + 1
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
