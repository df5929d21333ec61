import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.wearing import LIFE_MIN, estimates_of, fleet_segments, rmse_um, tool_segments
from toolwear.core.vocabulary import Conditions
from toolwear.life.records import LabelledSegment, Segment
from toolwear.training.tracker import fit_tracker

NEW = fleet_segments(6, seed=8)


def unlabelled(labelled):
    return dataclasses.replace(labelled, wear_um=None)


def under(conditions, segments):
    return [
        dataclasses.replace(labelled, segment=replace(labelled.segment, conditions=conditions))
        for labelled in segments
    ]


def test_without_labels_there_is_no_tracker():
    assert fit_tracker([unlabelled(labelled) for labelled in fleet_segments(3)]) is None
    assert fit_tracker([]) is None


@pytest.mark.parametrize("tools", [1, 2])
def test_one_or_two_tools_already_beat_the_counter(tools):
    segments = fleet_segments(tools)
    assert rmse_um(fit_tracker(segments), NEW) < 0.8 * rmse_um(fit_tracker(segments, use_signals=False), NEW)


def test_a_label_only_at_each_tools_end_is_enough():
    segments = [
        labelled if index % 20 == 19 else unlabelled(labelled)
        for index, labelled in enumerate(fleet_segments(8))
    ]
    assert rmse_um(fit_tracker(segments), NEW) < 0.8 * rmse_um(fit_tracker(segments, use_signals=False), NEW)


def test_tools_that_all_stopped_on_a_plateau_give_no_endless_life():
    segments = [
        dataclasses.replace(labelled, wear_um=min(labelled.wear_um, 120.0)) for labelled in fleet_segments(6)
    ]
    tracker = fit_tracker(segments, use_signals=False)
    assert tracker.remaining_min(tracker.start(), 300)[25] < 8 * LIFE_MIN


def test_conditions_may_be_missing():
    tracker = fit_tracker(under(Conditions(), fleet_segments(8)))
    assert rmse_um(tracker, under(Conditions(), NEW)) < 25


def test_the_effect_of_material_and_speed_on_the_rate_is_learnt():
    def life(name, rpm, material):
        rate = (rpm / 2000) ** 3 * (2.5 if material == "steel" else 1)
        return under(Conditions(spindle_rpm=rpm, material=material), tool_segments(name, rate))

    cases = [(rpm, material) for rpm in (1600, 2000, 2500) for material in ("steel", "iron")]
    tracker = fit_tracker(
        [labelled for case in cases for labelled in life(str(case), *case)], use_signals=False
    )
    assert rmse_um(tracker, life("new", 2300, "steel")) < 15
    assert rmse_um(tracker, life("new", 1800, "iron")) < 15


def suited(name, rpm, material, rate=1.0):
    return under(Conditions(spindle_rpm=rpm, material=material), tool_segments(name, rate))


def suited_tracker():
    """Each material is cut at the speed that suits it, so all tools last about as long."""
    speeds = {"stainless": 1500, "steel": 2500, "iron": 4000}
    cases = [(rpm, material, rate) for material, rpm in speeds.items() for rate in (0.9, 1.1)]
    return fit_tracker(
        [labelled for case in cases for labelled in suited(str(case), *case)], use_signals=False
    )


def test_speeds_that_suit_each_material_do_not_hide_what_a_faster_spindle_does():
    assert rmse_um(suited_tracker(), suited("new", 2500 * 1.25, "steel", rate=1.25**2.5)) < 30


def test_a_slow_spindle_in_an_unfamiliar_material_gives_no_long_life():
    tracker, segments = suited_tracker(), suited("new", 800, "titanium")
    end = estimates_of(tracker, segments)[-1]
    assert 0.6 * segments[-1].wear_um < end.wear_um and segments[-1].wear_um < end.wear_high_um


def test_a_disturbance_that_two_sensors_share_is_cancelled():
    def disturbed(segments, rng):
        for labelled in segments:
            hardness = rng.normal(0, 0.1)
            logs = {
                "force.rms": labelled.wear_um / 400 + hardness,
                "current.rms": labelled.wear_um / 900 + hardness,
            }
            values = {name: float(np.exp(log)) for name, log in logs.items()}
            yield dataclasses.replace(labelled, segment=replace(labelled.segment, values=values))

    rng = np.random.default_rng(0)
    tracker, new = fit_tracker(list(disturbed(fleet_segments(10), rng))), list(disturbed(NEW, rng))
    change, absolute = (
        regression.with_joint_share(0.0) for regression in (tracker.signals.change, tracker.signals.absolute)
    )
    apart = replace(tracker, signals=replace(tracker.signals, change=change, absolute=absolute))
    assert rmse_um(tracker, new) < 0.9 * rmse_um(apart, new)


def test_lives_of_very_many_segments_fit_as_well_as_short_ones():
    assert rmse_um(fit_tracker(fleet_segments(5, count=600)), NEW) < 1.5 * rmse_um(
        fit_tracker(fleet_segments(5)), NEW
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
    segments = [
        LabelledSegment(
            tool, tool, Segment(minutes, values={"force.rms": 1.0 + index, "flat.mean": 0.0}), None, wear_um
        )
        for index, (tool, minutes, wear_um) in enumerate(rows)
    ]
    for found in estimates_of(fit_tracker(segments), segments):
        assert 0 <= found.wear_low_um <= found.wear_um < found.wear_high_um < 1e4
