from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.support.scheduling import at, machine, normal_life, plant_with, tool
from toolwear.core.vocabulary import Conditions
from toolwear.evaluation.backtest.counter import counter_forecasts
from toolwear.evaluation.backtest.lives import Forecasts, ToolHistory, forecasts_of
from toolwear.evaluation.backtest.scores import BacktestCase, compare
from toolwear.life.records import LabelledSegment, Segment
from toolwear.life.remaining import RemainingLife
from toolwear.scheduling.plan import plan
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


def certain(*lives_min):
    """Forecasts ten minutes apart."""
    return Forecasts(
        10.0 * np.arange(len(lives_min)), tuple(RemainingLife(normal_life(m, 0.01)) for m in lives_min)
    )


@pytest.mark.parametrize(
    ("wears_um", "crossing_min"),
    [([100, None, 200, 400], 35), ([100, 300, 250, 400], 20), ([600], 5), ([100, 200, None], None)],
)
def test_the_true_crossing_is_the_first_on_a_line_between_measurements(wears_um, crossing_min):
    assert history(wears_um).crossing_min(300) == crossing_min


def test_a_change_follows_the_newest_forecast_and_never_a_later_one():
    assert certain(50, 15, 3, 90).change_min(2) == pytest.approx(23, abs=0.1)
    assert certain(8, 90).change_min(2) == pytest.approx(8, abs=0.1)


def test_the_backtest_decides_as_the_schedule_does():
    life = normal_life(100, 20)
    cutting_min = Forecasts(np.zeros(1), (RemainingLife(life),)).change_min(2)
    change, *_ = plan(plant_with(), [machine(tool("T1", 100, 20, life_min=100))], at(0)).entries
    assert abs(at(cutting_min / 10) - (change.start + (change.end - change.start) / 2)) <= at(0.5) - at(0)


def test_forecasts_use_neither_labels_nor_later_segments():
    tracker = fit_tracker(
        [labelled for life in (80, 100, 130, 160) for labelled in lasting(life, str(life)).segments]
    )
    whole = lasting(110)
    unlabelled = ToolHistory(tuple(replace(labelled, wear_um=None) for labelled in whole.segments[:6]))
    long, short = (forecasts_of(tracker, one, [300])[300].lives for one in (whole, unlabelled))
    assert len(short) == 7
    assert all((a.quantiles_min == b.quantiles_min).all() for a, b in zip(long, short, strict=False))


def test_the_counter_is_set_for_each_tools_conditions_from_the_training_tools_alone():
    training = [
        lasting(life, feed=feed)
        for feed, lives in ((0.1, (190, 200, 210)), (0.3, (48, 50, 52)))
        for life in lives
    ]
    tools = [lasting(20, feed=0.1), lasting(900, feed=0.1), lasting(20, feed=0.3), lasting(20, feed=0.17)]
    gentle, same, hard, between = (one.change_min(2) for one in counter_forecasts(training, tools, 300))
    assert gentle == same and 170 < gentle < 190 and 42 < hard < 48 and 85 < between < 105


def test_a_counter_allows_for_tools_that_were_stopped_early():
    (counter,) = counter_forecasts([history([50, 100, 150, 200])], [lasting(50)], 300)
    assert counter.lives[0].median_min == pytest.approx(60, rel=0.01)
    assert counter_forecasts([history([10, 20])], [lasting(50)], 300) == []


def test_scores_are_shares_of_the_true_life():
    cases = [
        BacktestCase("set", "a", "a", 100, certain(90), certain(60)),
        BacktestCase("set", "b", "b", 50, certain(45), certain(60)),
    ]
    result = msgspec.to_builtins(compare(cases, 2))
    schedule, counter = result["schedule"], result["counter"]
    assert (schedule["thrown_away"], schedule["late"], schedule["life_error"]) == pytest.approx(
        (0.1, 0, 0.1), abs=0.01
    )
    assert (counter["thrown_away"], counter["late"], counter["cost_lives"]) == pytest.approx(
        (0.2, 1, 6 / 1.6), abs=0.01
    )
    assert (result["saving"], *result["saving_interval"]) == pytest.approx((0.5, 0.5, 0.75), abs=0.01)
    assert result["extra_late_interval"] == (-2, 0)
