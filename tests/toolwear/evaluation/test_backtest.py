from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.support.scheduling import at, machine, normal_life, plant_with, tool
from toolwear.core.vocabulary import Conditions
from toolwear.evaluation.backtest.cases import BacktestCase
from toolwear.evaluation.backtest.counter import CounterReplay, counters
from toolwear.evaluation.backtest.lives import ToolHistory, TrueLife
from toolwear.evaluation.backtest.load_limit import load_limits
from toolwear.evaluation.backtest.schedule import ScheduleReplay
from toolwear.evaluation.backtest.scores import compare
from toolwear.evaluation.rises import rises_of
from toolwear.life.records import LabelledSegment, Segment
from toolwear.life.remaining import RemainingLife
from toolwear.scheduling.plan import plan
from toolwear.scheduling.row_advice import Prices
from toolwear.training.tracker import fit_tracker


def history(wears_um, name="a", feed=0.1):
    """A segment takes ten minutes, and the force follows the wear."""
    conditions = Conditions(feed_mm_rev=feed)
    segments = [Segment(10, conditions=conditions, values={"force.rms": 100 + (um or 0)}) for um in wears_um]
    return ToolHistory(
        tuple(LabelledSegment(name, name, s, None, um) for s, um in zip(segments, wears_um, strict=True))
    )


def lasting(life_min, name="a", feed=0.1):
    return history([3000 * count / life_min for count in range(1, life_min // 10 + 3)], name, feed)


def ending(life_min, name="a", reason="worn"):
    """Nobody measured it."""
    *earlier, last = (
        replace(one, wear_um=None) for one in lasting(life_min, name).segments[: life_min // 10]
    )
    return ToolHistory((*earlier, replace(last, ended=reason)))


class Scripted:
    """A tracker that forecasts these lives, before the first row and after each, until it is measured."""

    def __init__(self, *lives_min, sd_min=0.01):
        self.lives_min, self.sd_min = lives_min, sd_min

    def start(self):
        return 0, None

    def advance(self, state, segment, inference=None):
        rows, known_min = state
        return rows + bool(segment.cutting_min), known_min

    def measure(self, state, wear_um, limit_um):
        return state[0], 10 * state[0] * 300 / wear_um

    def remaining_life(self, state, limit_um):
        rows, known_min = state
        if known_min:
            return RemainingLife(normal_life(known_min - 10 * rows, 0.01))
        life_min = self.lives_min[rows] if rows < len(self.lives_min) else self.lives_min[0] - 10 * rows
        return RemainingLife(normal_life(life_min, self.sd_min))


def change(tracker, tool, at_row_ends=False, check_cost=None):
    return ScheduleReplay(tracker, tool, 300).change(Prices(2, check_cost), at_row_ends)


def case(tool, schedule_min, counter_min, at_row_ends=False):
    counter = CounterReplay(
        tool, RemainingLife(normal_life(counter_min, 0.01)), np.array([counter_min]), True
    )
    schedule = ScheduleReplay(Scripted(schedule_min), tool, 300)
    return BacktestCase("set", tool, tool.true_life(300), at_row_ends, schedule, counter, None)


@pytest.mark.parametrize(
    ("wears_um", "crossing_min"),
    [([100, None, 200, 400], 35), ([100, 300, 250, 400], 20), ([600], 5), ([100, 200, None], None)],
)
def test_the_true_crossing_is_the_first_on_a_line_between_measurements(wears_um, crossing_min):
    assert history(wears_um).crossing_min(300) == crossing_min


def test_a_change_follows_the_newest_forecast_and_never_a_later_one():
    assert change(Scripted(50, 15, 3, 90), lasting(100)).age_min == pytest.approx(23, abs=0.1)
    assert change(Scripted(8, 90), lasting(100)).age_min == pytest.approx(8, abs=0.1)
    assert change(Scripted(50, 15, 3, 90), lasting(100), at_row_ends=True).age_min == 20


@pytest.mark.parametrize("at_row_ends", [False, True])
def test_a_check_is_answered_by_the_rows_label_and_needs_one(at_row_ends):
    doubtful, tool = Scripted(100, sd_min=25), lasting(155)
    unchecked, checked = (change(doubtful, tool, at_row_ends, cost) for cost in (None, 0.01))
    assert unchecked.age_min < 80 and not unchecked.checks
    assert 149 < checked.age_min <= 155 and checked.checks == 1
    unanswered = change(doubtful, ending(150), at_row_ends, 0.01)
    assert 0.9 * unchecked.age_min < unanswered.age_min <= unchecked.age_min and not unanswered.checks


def test_a_life_that_ended_may_have_failed_anywhere_in_its_last_row():
    assert ending(50).true_life(None) == TrueLife(50, 40, has_overrun=False)
    assert ending(50, reason="scheduled").true_life(None) is None
    score = compare([case(ending(50), 45, 39), case(ending(50, "b"), 90, 39)], Prices(2))
    assert (score.schedule.late, score.schedule.overrun, score.schedule.cost_lives) == (2, 0, 3)
    assert (score.counter.late, score.counter.thrown_away) == (0, pytest.approx(0.22, abs=0.01))


def test_the_backtest_decides_as_the_schedule_does():
    one_long_row = ToolHistory((LabelledSegment("a", "a", Segment(500)),))
    cutting_min = change(Scripted(100, sd_min=20), one_long_row).age_min
    planned, *_ = plan(plant_with(), [machine(tool("T1", 100, 20, life_min=100))], at(0)).entries
    assert abs(at(cutting_min / 10) - (planned.start + (planned.end - planned.start) / 2)) <= at(0.5) - at(0)


def test_forecasts_use_neither_labels_nor_later_segments():
    tracker = fit_tracker(
        [labelled for life in (80, 100, 130, 160) for labelled in lasting(life, str(life)).segments]
    )
    whole = lasting(110)
    unlabelled = ToolHistory(tuple(replace(labelled, wear_um=None) for labelled in whole.segments[:6]))
    long, short = (
        ScheduleReplay(tracker, one, 300).forecasts(len(one.segments)) for one in (whole, unlabelled)
    )
    assert len(short) == 7
    assert all((a.quantiles_min == b.quantiles_min).all() for a, b in zip(long, short, strict=False))


def test_the_counter_is_set_for_each_tools_conditions_from_the_training_tools_alone():
    training = [
        lasting(life, feed=feed)
        for feed, lives in ((0.1, (190, 200, 210)), (0.3, (48, 50, 52)))
        for life in lives
    ]
    tools = [lasting(20, feed=0.1), lasting(900, feed=0.1), lasting(20, feed=0.3), lasting(20, feed=0.17)]
    gentle, same, hard, between = (one.change(2, False).age_min for one in counters(training, tools, 300))
    assert gentle == same and 170 < gentle < 190 and 42 < hard < 48 and 85 < between < 105


def test_a_counter_keeps_no_margin_for_an_overrun_that_is_not_charged():
    (measured,), (ended,) = (
        counters([make(life) for life in (300, 500, 700, 1200)], [lasting(50)], 300)
        for make in (lasting, ending)
    )
    assert ended.change(2, False).age_min > 1.1 * measured.change(2, False).age_min


def test_a_counter_allows_for_tools_that_were_stopped_early():
    (counter,) = counters([history([50, 100, 150, 200])], [lasting(50)], 300)
    assert counter.new.median_min == pytest.approx(60, rel=0.01)
    assert counters([history([10, 20])], [lasting(50)], 300) == []


def test_a_load_limit_follows_the_value_that_shows_the_end_and_reads_no_label_of_its_tool():
    random = np.random.default_rng(0)

    def noisy(tool, scale=1):
        def with_noise(segment):
            values = {"force.rms": scale * segment.values["force.rms"], "air.mean": random.lognormal()}
            return msgspec.structs.replace(segment, values=values)

        return ToolHistory(tuple(replace(one, segment=with_noise(one.segment)) for one in tool.segments))

    training = [noisy(ending(life, str(life))) for life in (300, 400, 500, 600, 800)]
    tools = [noisy(ending(350), scale=100), noisy(ending(700, reason=None))]
    short, long = (limit.change(2, True).age_min for limit in load_limits(training, tools, None))
    assert 0.7 * 350 < short < 350 and 0.7 * 700 < long < 700
    assert load_limits([ending(300, reason="scheduled")], tools, None) == [None, None]


def test_a_rise_is_over_the_first_cuts_of_its_own_operation_and_uses_no_later_row():
    segments = [LabelledSegment("a", "a", Segment(1, operation=name)) for name in "xxyxy"]
    signals = np.array([[1.0], [3], [10], [np.nan], [14]])
    assert rises_of(segments, signals, first=2, smoothing=2)[:, 0].tolist() == [0, 0.5, 0.5, 0, 2]


def test_an_overrun_is_charged_unless_changes_are_made_at_row_ends():
    costs = [
        compare([case(lasting(50), 61, 45, ends)], Prices(2)).schedule.cost_lives for ends in (False, True)
    ]
    assert costs == pytest.approx([3 + 2 * 0.22 / 0.2, 3], abs=0.02)


def test_scores_are_shares_of_the_true_life():
    cases = [case(lasting(100), 90, 60), case(lasting(50, "b"), 45, 60)]
    result = msgspec.to_builtins(compare(cases, Prices(2)))
    schedule, counter = result["schedule"], result["counter"]
    assert (schedule["thrown_away"], schedule["late"], schedule["life_error"]) == pytest.approx(
        (0.1, 0, 0.1), abs=0.01
    )
    assert (counter["thrown_away"], counter["late"], counter["cost_lives"]) == pytest.approx(
        (0.2, 1, 6 / 1.6), abs=0.01
    )
    assert (result["saving"], *result["saving_interval"]) == pytest.approx((0.5, 0.5, 0.75), abs=0.01)
    assert result["extra_late_interval"] == (-2, 0)
    assert result["against_counter"]["cost"] == pytest.approx(1 - (2 / 1.8) / (6 / 1.6), abs=0.01)
