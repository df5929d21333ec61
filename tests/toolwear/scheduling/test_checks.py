from dataclasses import replace

import numpy as np
import pytest

from tests.support.scheduling import LIGHTS_OUT, at, machine, normal_life, plant_with, tool
from toolwear.life.remaining import RemainingLife
from toolwear.scheduling.plan import plan
from toolwear.scheduling.records import Override


def doubtful(key="T1", left_min=110, **fields):
    return tool(key, left_min, 50, **fields)


def first(*tools, plant=None, **given):
    return plan(plant or plant_with(), [machine(*tools)], at(6), **given).entries[0]


def test_a_check_keeps_its_change_on_the_list_no_later_and_with_its_stock():
    checked, unchecked = (
        plan(plant_with(checks=on), [machine(doubtful())], at(6), stock={"end mill": 1}).entries
        for on in (True, False)
    )
    assert [entry.check_first for entry in checked] == [True, False]  # the second is not fitted yet
    assert checked[0].reason.startswith(f"Check it by {checked[0].start:%a %H:%M}, as it may have life left.")
    assert "If it cannot be checked, change it." in checked[0].reason
    assert checked[0].start <= unchecked[0].start
    assert checked[1].lacks == "stock"
    assert not any(entry.check_first for entry in unchecked)


@pytest.mark.parametrize(
    "tools",
    [
        [tool("T1", 20, 2)],
        [doubtful(condition="worn")],
        [doubtful(condition="broken")],
        [doubtful(may_check=False)],
        [doubtful(left_min=60, since_look_min=0)],
        [doubtful(cost=0, change_min=1)],
        [doubtful(left_min=40, sister_group="a"), doubtful("T2", 40, sister_group="a")],
    ],
    ids=["sure", "worn", "broken", "not allowed", "just looked at", "cheap", "sisters"],
)
def test_these_tools_get_a_change_and_no_check(tools):
    assert not first(*tools).check_first


def test_a_tool_of_unknown_age_is_checked_now():
    entry = first(replace(doubtful(), remaining_min=np.linspace(2, 198, 50)))
    assert entry.start == at(6)
    assert entry.reason.startswith("Check it now")


def test_a_pinned_change_is_not_questioned_and_a_postponed_check_waits():
    assert not first(doubtful(), overrides={"T1": Override("pin", at(9))}).check_first
    postponed = first(doubtful(left_min=80), overrides={"T1": Override("postpone", at(10))})
    assert (postponed.start, postponed.check_first) == (at(10), True)


def test_checks_get_only_the_time_that_the_changes_leave():
    tools = [doubtful(f"T{n}", 60, change_min=3) for n in range(7)]
    entries = plan(plant_with(horizon_h=1), [machine(*tools)], at(6)).entries
    assert [entry.start for entry in entries] == [at(6)] * 7
    assert sum(entry.check_first for entry in entries) == 2  # 30 min, less a stop of 5 and 21 of changes


def test_a_check_is_not_lost_to_the_end_of_a_slot_that_has_begun():
    entry = plan(plant_with(), [machine(doubtful(left_min=60))], at(6.36)).entries[0]
    assert (entry.start, entry.check_first) == (at(6), True)


def test_a_listed_check_stays_although_it_has_become_a_little_too_dear():
    dearest = max(m for m in range(1, 20) if first(doubtful(), plant=plant_with(check_min=m)).check_first)
    plant = plant_with(check_min=dearest + 1)
    assert not first(doubtful(), plant=plant).check_first
    assert first(doubtful(), plant=plant, previous_checks={"T1"}).check_first


def test_the_night_names_the_check_that_would_settle_it_and_gives_both_chances():
    one = tool("T1", 110, 70, life_min=300, shares={"O1": 1 / 12})  # it cuts 60 min in the night
    schedule = plan(plant_with(LIGHTS_OUT), [machine(one)], at(17.5))
    (night,) = schedule.nights
    assert (schedule.entries[0].start, night.checks) == (at(17.5), ("T1",))
    assert night.probability_unchanged < 0.8 < 0.9 < night.probability_if_good < night.probability
    random = np.random.default_rng(0)
    left = RemainingLife(normal_life(110, 70)).at(random.random(50_000))
    good = left + random.normal(0, 30, left.size) > 75
    assert night.probability_if_good == pytest.approx((left[good] > 62.5).mean(), abs=0.01)
