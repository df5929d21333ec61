import numpy as np
import pytest

from toolwear.life.counter import EndedLife, learn_type_life
from toolwear.life.remaining import RemainingLife


def median_min(nominal_min, ended, **tool):
    return RemainingLife(learn_type_life(nominal_min, 300, ended).remaining_min(**tool)).median_min


def test_with_nothing_to_go_by_there_is_no_life():
    assert learn_type_life(None, 300, []) is None
    assert learn_type_life(None, 300, [EndedLife(5, "setup")]) is None


def test_the_nominal_life_is_the_median_until_lives_have_ended():
    assert median_min(100, []) == pytest.approx(100, rel=0.01)
    assert median_min(100, [EndedLife(30, "worn")] * 8) == pytest.approx(30, rel=0.05)


def test_lives_that_ended_early_are_censored():
    lives_min = 100 * np.exp(np.random.default_rng(0).normal(0, 0.25, 60))
    ended = [EndedLife(life, "worn") if life < 90 else EndedLife(90, "scheduled") for life in lives_min]
    assert np.mean([life.cutting_min for life in ended]) < 88
    assert median_min(80, ended) == pytest.approx(np.median(lives_min), rel=0.08)


def test_changes_without_a_reason_never_lengthen_the_life():
    unexplained = [EndedLife(100)] * 40
    assert median_min(100, unexplained) == median_min(100, [])
    assert median_min(None, unexplained) == pytest.approx(100, rel=0.01)


def test_a_tool_measured_past_its_limit_was_worn_out_whatever_the_reason_given():
    assert median_min(100, [EndedLife(100, "scheduled", 450)] * 8) < 85
    assert median_min(100, [EndedLife(100, "scheduled", 150)] * 8) > 110
    assert median_min(100, [EndedLife(40, "setup", 200, 35)] * 8) < 70  # measured in mid-life
    assert median_min(100, [EndedLife(100, "worn", 300, 60)] * 8) == pytest.approx(60, rel=0.1)


def test_one_accident_does_not_set_the_counter():
    ended = [EndedLife(life, "worn") for life in (90, 95, 100, 105, 110)]
    assert median_min(100, [*ended, EndedLife(6, "broken")]) == pytest.approx(100, rel=0.05)


def test_intervals_cover_the_next_tool():
    random, covered = np.random.default_rng(1), []
    for _ in range(25):
        lives_min = 100 * np.exp(random.normal(0, 0.2) + random.normal(0, 0.25, 46))
        learnt = learn_type_life(100, 300, [EndedLife(life, "worn") for life in lives_min[:6]])
        new = RemainingLife(learnt.remaining_min())
        covered += list((new.low_min <= lives_min[6:]) & (lives_min[6:] <= new.high_min))
    assert 0.83 < np.mean(covered) < 0.96


def test_a_rise_is_judged_against_earlier_tools_of_the_type():
    lives_min = (70, 85, 100, 115, 130, 100)
    small_rise, large_rise = (
        [EndedLife(life, "worn", trends={"force": trend}) for life in lives_min] for trend in (1.3, 2.2)
    )
    tool = {"seen_min": 50, "rises": {"force": np.log(1.3)}}
    assert median_min(100, small_rise, **tool) < 0.8 * median_min(100, large_rise, **tool)


def test_a_measurement_gives_the_age_of_a_tool_found_part_worn():
    found = {"start_age_min": None, "seen_min": 1}
    assert median_min(100, [], **found, measured=(1, 0.9)) < 20
    assert median_min(100, [], **found, measured=(1, 0.1)) > 70


def test_a_channel_that_never_rose_in_earlier_lives_is_ignored():
    ended = [
        EndedLife(life, "worn", trends={"force": 1.5, "vibration": 0.9}) for life in (70, 85, 100, 115, 130)
    ]
    plain = median_min(100, ended, seen_min=50, rises={"force": 0.2})
    assert median_min(100, ended, seen_min=50, rises={"force": 0.2, "vibration": 1.0}) == plain
    assert median_min(100, ended, seen_min=50, rises={"force": 0.35}) < 0.8 * plain
