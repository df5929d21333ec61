from collections import Counter, defaultdict
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.support.scheduling import DAYS_ONLY, LIGHTS_OUT, at, machine, plant_with, tool
from toolwear.scheduling.plan import plan
from toolwear.scheduling.records import Override, Schedule


def starts(schedule):
    """Of the mounted tools' own changes."""
    return {change.tool: change.start for change in first_changes(schedule)}


def first_changes(schedule):
    return [change for change in schedule.entries if not change.earlier_changes]


def causes(schedule):
    return [(unmet.tool, unmet.cause) for unmet in schedule.unmet]


def test_a_tool_is_changed_shortly_before_its_limit_and_says_why():
    mill = machine(tool("T1", 50, basis="Wear 240 of 300 um"), tool("T2", 900, life_min=1000))
    schedule = plan(plant_with(timezone="Europe/Berlin"), [mill], at(8))
    (change,) = first_changes(schedule)
    assert at(11.5) <= change.start < change.end <= at(12.5)
    assert (
        change.reason == "Wear 240 of 300 um. It will probably reach the wear limit around Mon 14:00 "
        "if this job continues. It could be as soon as Mon 13:40."
    )
    assert change.late_probability < 0.05 and change.thrown_away_min < 20
    assert msgspec.json.decode(msgspec.json.encode(schedule), type=Schedule) == schedule


def test_dearer_lateness_and_more_uncertainty_each_bring_the_change_forward():
    def start(sd_min, **settings):
        return starts(plan(plant_with(**settings), [machine(tool("T1", 100, sd_min))], at(0)))["T1"]

    assert start(30, late_cost_lives=20) < start(30, late_cost_lives=0.5) < start(3, late_cost_lives=0.5)


@pytest.mark.parametrize("now", [8.01, 8.1, 8.25, 8.45])
def test_a_new_tool_that_cuts_all_the_time_is_not_due_at_once(now):
    mill = machine(tool("T1", 60, 15, life_min=60, shares={"O1": 1.0}))
    assert starts(plan(plant_with(), [mill], at(now)))["T1"] >= at(8.5)


def test_no_change_falls_in_a_break():
    (change,) = plan(plant_with(DAYS_ONLY), [machine(tool("T1", 51, 0.5))], at(8)).entries
    assert (change.start, change.end, change.shift) == (at(11.5), at(12), "Day")


def test_a_tool_that_would_fail_in_the_night_is_changed_last_thing():
    (change,) = first_changes(plan(plant_with(LIGHTS_OUT), [machine(tool("T1", 100))], at(14)))
    assert (change.end, change.kind) == (at(18), "unattended")


def test_a_machine_that_is_idle_at_night_keeps_its_tool_until_the_next_day():
    assert starts(plan(plant_with(DAYS_ONLY), [machine(tool("T1", 90))], at(14)))["T1"] > at(30)


def test_close_changes_share_a_stop_and_distant_ones_do_not():
    schedule = plan(plant_with(), [machine(tool("T1", 50), tool("T2", 62), tool("T3", 170))], at(0))
    assert starts(schedule)["T1"] == starts(schedule)["T2"] < starts(schedule)["T3"]
    assert [change.kind for change in first_changes(schedule)] == ["due", "grouped", "due"]


def test_a_stop_does_not_take_a_half_used_tool_that_hardly_cuts():
    seldom = tool("T2", 110, 60, shares={"O1": 0.001})
    assert list(starts(plan(plant_with(), [machine(tool("T1", 50), seldom)], at(0)))) == ["T1"]


def test_one_technician_takes_machines_in_turn_and_two_do_not_have_to():
    mills = [machine(tool(f"T{n}", 100, change_min=20), name=f"m{n}") for n in range(2)]
    assert len(set(starts(plan(plant_with(), mills, at(0))).values())) == 2
    assert len(set(starts(plan(plant_with(technicians=2), mills, at(0))).values())) == 1


def test_too_few_technicians_is_reported():
    mills = [machine(tool(f"T{n}", 12, 0.5, change_min=20), name=f"m{n}") for n in range(5)]
    schedule = plan(plant_with(), mills, at(0))
    assert len(first_changes(schedule)) == 5
    assert Counter(cause for _, cause in causes(schedule)) == {"technicians": 3}


def test_a_change_longer_than_a_slot_gets_the_time_it_needs():
    (change,) = plan(plant_with(), [machine(tool("T1", 100, change_min=70))], at(0)).entries
    assert change.end - change.start >= at(75 / 60) - at(0)


def test_the_last_tool_in_stock_goes_where_it_is_needed_most_and_the_lack_is_reported():
    schedule = plan(plant_with(), [machine(tool("T1", 150), tool("T2", 30))], at(0), stock={"end mill": 1})
    assert [(c.tool, c.lacks) for c in first_changes(schedule)] == [("T2", ""), ("T1", "stock")]
    assert causes(schedule)[0] == ("T1", "stock")


def test_a_due_tool_stays_on_the_list_without_stock_and_the_night_does_not_count_on_it():
    arguments = plant_with(LIGHTS_OUT), [machine(tool("T1", 100))], at(14)
    schedule = plan(*arguments, stock={"end mill": 0})
    assert starts(schedule) == starts(plan(*arguments)) != {}
    assert (causes(schedule)[0], schedule.nights[0].probability) == (("T1", "stock"), 0)


def test_a_tool_that_costs_nothing_is_still_changed_in_time():
    changes = plan(plant_with(), [machine(tool("T1", 50, cost=0, change_min=0))], at(0)).entries
    assert [change.late_probability < 0.05 for change in changes] == [True, True]


def test_a_sister_lets_a_tool_be_used_up():
    sisters = [tool("T1", 30, sister_group="a"), tool("T2", 100, sister_group="a")]
    (change,) = plan(plant_with(), [machine(*sisters)], at(0)).entries
    assert change.tool == "T1" and at(3) <= change.start <= at(12)
    assert change.thrown_away_min < 1 and change.late_probability < 0.01


def test_sisters_worn_out_in_the_night_are_changed_together():
    sisters = [tool(key, left, sister_group="a") for key, left in (("T1", 30), ("T2", 40), ("T3", 100))]
    schedule = plan(plant_with(LIGHTS_OUT), [machine(*sisters)], at(18))
    assert [(change.tool, change.kind) for change in schedule.entries] == [("T1", "due"), ("T2", "sister")]
    assert len(set(starts(schedule).values())) == 1


@pytest.mark.parametrize("overrides", [{}, {"T1": Override("dismiss")}])
@pytest.mark.parametrize(
    ("now", "first_chance"), [(8.2, 8), (17.99, 17.5), (12.5, 13), (4 * 24 + 20, 7 * 24 + 6)]
)
def test_a_worn_tool_is_listed_at_the_first_chance_even_unused_or_out_of_stock(overrides, now, first_chance):
    mill = machine(tool("T1", 0, condition="worn", shares={}))
    schedule = plan(plant_with(DAYS_ONLY), [mill], at(now), stock={"end mill": 0}, overrides=overrides)
    assert (starts(schedule), causes(schedule)) == ({"T1": at(first_chance)}, [("T1", "stock")])


def test_a_broken_tool_goes_before_a_worn_one():
    mills = [machine(tool(c, None, condition=c, change_min=20), name=c) for c in ("worn", "broken")]
    assert starts(plan(plant_with(), mills, at(8))) == {"broken": at(8), "worn": at(8.5)}


def test_a_pin_is_kept_and_draws_a_neighbour_into_its_stop():
    mill = machine(tool("T1", 500), tool("T2", 60))
    schedule = plan(plant_with(), [mill], at(0), overrides={"T1": Override("pin", at(4.2))})
    assert starts(schedule) == {"T1": at(4.2), "T2": at(4.2)}


@pytest.mark.parametrize("now", [7, 8.1, 8.4])
def test_a_pin_is_listed_at_its_own_time(now):
    pin = {"T1": Override("pin", at(8 + 1 / 3))}
    assert starts(plan(plant_with(), [machine(tool("T1", 500))], at(now), overrides=pin)) == {
        "T1": at(8 + 1 / 3)
    }


def test_a_pin_in_the_night_is_kept_and_both_of_its_problems_are_reported():
    pin = {"T1": Override("pin", at(23))}
    schedule = plan(plant_with(DAYS_ONLY), [machine(tool("T1", 20))], at(8), overrides=pin)
    assert (starts(schedule), causes(schedule)) == (
        {"T1": at(23)},
        [("T1", "technicians"), ("T1", "override")],
    )


def test_postponing_and_dismissing_are_obeyed_and_their_risk_is_reported():
    overrides = {"T1": Override("postpone", at(7.2)), "T2": Override("dismiss")}
    schedule = plan(plant_with(), [machine(tool("T1", 50), tool("T2", 50))], at(0), overrides=overrides)
    assert (starts(schedule), causes(schedule)) == ({"T1": at(7.5)}, [("T1", "override"), ("T2", "override")])


def test_a_postponed_change_is_not_put_off_again_when_its_time_comes():
    overrides = {"T1": Override("postpone", at(7.5))}
    assert starts(plan(plant_with(), [machine(tool("T1", 1))], at(7.6), overrides=overrides)) == {
        "T1": at(7.5)
    }


def test_nothing_moves_while_time_passes_and_a_stop_is_under_way():
    def schedule(hours, previous):
        left = {"T1": 12, "T2": 14, "T3": 15, "T4": 16, "T5": 17, "T6": 100}
        mill = machine(*(tool(key, minutes - 10 * hours, change_min=4) for key, minutes in left.items()))
        return starts(plan(plant_with(), [mill], at(hours), previous=previous))

    first = schedule(0, {})
    begins_h = (first["T1"] - at(0)).total_seconds() / 3600
    assert all(schedule(hours, first) == first for hours in np.arange(0, begins_h + 0.5, 0.08))


def test_noise_moves_nothing_but_a_real_change_does():
    random = np.random.default_rng(0)
    lives = random.uniform(30, 200, 8)

    def schedule(factors, previous):
        mill = machine(*(tool(f"T{n}", left, 8) for n, left in enumerate(lives * factors)))
        return starts(plan(plant_with(), [mill], at(0), previous=previous))

    first = schedule(1, {})
    noises = random.uniform(0.975, 1.025, (8, 8))
    assert all(schedule(noise, first) == first for noise in noises)
    assert any(schedule(noise, {}) != first for noise in noises)
    assert schedule(np.array([0.4, *[1] * 7]), first)["T0"] < first["T0"]


@pytest.mark.parametrize("seed", range(6))
def test_any_fleets_schedule_keeps_every_limit(seed):
    random = np.random.default_rng(seed)
    technicians, stock = int(random.integers(1, 4)), {"a": int(random.integers(40)), "b": 1000}

    def draw(key):
        drawn = tool(key, random.uniform(5, 300), 8, change_min=int(random.integers(1, 9)))
        return replace(
            drawn, tool_type=random.choice(["a", "b"]), sister_group=random.choice(["", "", "", "s"])
        )

    mills = [machine(*(draw(f"{m}.{n}") for n in range(10)), name=f"m{m}") for m in range(3 * seed + 1)]
    schedule = plan(plant_with(LIGHTS_OUT, technicians=technicians), mills, at(7), stock=stock)
    minutes, stops = Counter(), defaultdict(set)
    for change in schedule.entries:
        assert change.reason and (6 <= change.start.hour < 12 or 13 <= change.start.hour < 18)
        minutes[change.start] += change.change_min
        stops[change.start].add(change.machine)
    assert minutes and all(minutes[start] + 5 * len(stops[start]) <= 30 * technicians for start in minutes)
    assert sum(change.tool_type == "a" and not change.lacks for change in schedule.entries) <= stock["a"]
    assert len({change.key for change in schedule.entries}) == len(schedule.entries)
