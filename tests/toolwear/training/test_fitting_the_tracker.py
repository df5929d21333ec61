import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.wearing import LIFE_MIN, estimates_of, fleet_steps, rmse_um, tool_steps
from toolwear.core.vocabulary import Conditions
from toolwear.life.records import LabelledSegment, Segment
from toolwear.training.tracker import fit_tracker

NEW = fleet_steps(6, seed=8)


def unlabelled(step):
    return dataclasses.replace(step, wear_um=None)


def under(conditions, steps):
    return [dataclasses.replace(step, segment=replace(step.segment, conditions=conditions)) for step in steps]


def test_without_labels_there_is_no_tracker():
    assert fit_tracker([unlabelled(step) for step in fleet_steps(3)]) is None
    assert fit_tracker([]) is None


@pytest.mark.parametrize("tools", [1, 2])
def test_one_or_two_tools_already_beat_the_counter(tools):
    steps = fleet_steps(tools)
    assert rmse_um(fit_tracker(steps), NEW) < 0.8 * rmse_um(fit_tracker(steps, use_signals=False), NEW)


def test_a_label_only_at_each_tools_end_is_enough():
    steps = [step if index % 20 == 19 else unlabelled(step) for index, step in enumerate(fleet_steps(8))]
    assert rmse_um(fit_tracker(steps), NEW) < 0.8 * rmse_um(fit_tracker(steps, use_signals=False), NEW)


def test_tools_that_all_stopped_on_a_plateau_promise_no_endless_life():
    steps = [dataclasses.replace(step, wear_um=min(step.wear_um, 120.0)) for step in fleet_steps(6)]
    tracker = fit_tracker(steps, use_signals=False)
    assert tracker.remaining_min(tracker.start(), 300)[25] < 8 * LIFE_MIN


def test_conditions_may_be_missing():
    tracker = fit_tracker(under(Conditions(), fleet_steps(8)))
    assert rmse_um(tracker, under(Conditions(), NEW)) < 25


def test_the_effect_of_material_and_speed_on_the_rate_is_learnt():
    def life(name, rpm, material):
        rate = (rpm / 2000) ** 3 * (2.5 if material == "steel" else 1)
        return under(Conditions(spindle_rpm=rpm, material=material), tool_steps(name, rate))

    cases = [(rpm, material) for rpm in (1600, 2000, 2500) for material in ("steel", "iron")]
    tracker = fit_tracker([step for case in cases for step in life(str(case), *case)], use_signals=False)
    assert rmse_um(tracker, life("new", 2300, "steel")) < 15
    assert rmse_um(tracker, life("new", 1800, "iron")) < 15


def suited(name, rpm, material, rate=1.0):
    return under(Conditions(spindle_rpm=rpm, material=material), tool_steps(name, rate))


def suited_tracker():
    """Each material is cut at the speed that suits it, so all tools last about as long."""
    speeds = {"stainless": 1500, "steel": 2500, "iron": 4000}
    cases = [(rpm, material, rate) for material, rpm in speeds.items() for rate in (0.9, 1.1)]
    return fit_tracker([step for case in cases for step in suited(str(case), *case)], use_signals=False)


def test_speeds_that_suit_each_material_do_not_hide_what_a_faster_spindle_does():
    assert rmse_um(suited_tracker(), suited("new", 2500 * 1.25, "steel", rate=1.25**2.5)) < 30


def test_a_slow_spindle_in_a_material_never_met_promises_no_long_life():
    tracker, steps = suited_tracker(), suited("new", 800, "titanium")
    end = estimates_of(tracker, steps)[-1]
    assert 0.6 * steps[-1].wear_um < end.wear_um and steps[-1].wear_um < end.wear_high_um


def test_a_disturbance_that_two_sensors_share_is_cancelled():
    def disturbed(steps, rng):
        for step in steps:
            hardness = rng.normal(0, 0.1)
            logs = {"force.rms": step.wear_um / 400 + hardness, "current.rms": step.wear_um / 900 + hardness}
            values = {name: float(np.exp(log)) for name, log in logs.items()}
            yield dataclasses.replace(step, segment=replace(step.segment, values=values))

    rng = np.random.default_rng(0)
    tracker, new = fit_tracker(list(disturbed(fleet_steps(10), rng))), list(disturbed(NEW, rng))
    change, absolute = (vote.sharing(0.0) for vote in (tracker.signals.change, tracker.signals.absolute))
    apart = replace(tracker, signals=replace(tracker.signals, change=change, absolute=absolute))
    assert rmse_um(tracker, new) < 0.9 * rmse_um(apart, new)


def test_lives_of_very_many_cuts_teach_the_same_as_short_ones():
    assert rmse_um(fit_tracker(fleet_steps(5, cuts=600)), NEW) < 1.5 * rmse_um(
        fit_tracker(fleet_steps(5)), NEW
    )


@pytest.mark.parametrize(
    "rows",
    [
        [("a", 0.0, 0.0)],
        [("a", 5.0, 100.0)],
        [("a", 0.0, 50.0), ("b", 0.0, 80.0)],
        [("a", 1.0, 0.0), ("a", 1.0, 0.0), ("b", 1.0, 0.0), ("b", 1.0, 0.0)],
        [("a", 1.0, 200.0), ("a", 1.0, 100.0), ("b", 9.0, 100.0), ("c", 1.0, None)],
    ],
)
def test_degenerate_labels_still_give_an_interval(rows):
    steps = [
        LabelledSegment(
            tool, tool, Segment(minutes, values={"force.rms": 1.0 + index, "flat.mean": 0.0}), None, wear_um
        )
        for index, (tool, minutes, wear_um) in enumerate(rows)
    ]
    for found in estimates_of(fit_tracker(steps), steps):
        assert 0 <= found.wear_low_um <= found.wear_um < found.wear_high_um < 1e4
