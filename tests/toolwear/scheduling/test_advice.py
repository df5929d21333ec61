from collections import Counter

import numpy as np
import pytest

from tests.support.scheduling import at, machine, normal_life, plant_with, tool
from toolwear.life.remaining import RemainingLife
from toolwear.scheduling.advice import Check, advise, check_saving
from toolwear.scheduling.costs import ChangeCosts
from toolwear.scheduling.needs import INTO_SLOT
from toolwear.scheduling.plan import plan

COSTS = ChangeCosts(RemainingLife(normal_life(100, 25)), 2)
DOUBTFUL = RemainingLife(normal_life(35, 25))


def test_a_tool_is_kept_while_the_life_it_gains_is_worth_the_added_risk():
    life = RemainingLife(normal_life(20, 3))
    assert advise(life, COSTS, 10, check=Check(0.05)) == "keep"
    assert advise(life, COSTS, 20) == "change"


def test_doubt_gets_a_check_and_wear_gets_a_change():
    assert advise(DOUBTFUL, COSTS, 10) == "change"
    assert advise(DOUBTFUL, COSTS, 10, check=Check(0.05)) == "check"
    for surely_worn in (normal_life(8, 3), normal_life(-5, 25), np.zeros(50)):
        assert advise(RemainingLife(surely_worn), COSTS, 10, check=Check(0.01)) == "change"


def test_a_check_must_pay_for_itself_and_see_something_new():
    assert advise(DOUBTFUL, COSTS, 10, check=Check(0.5)) == "change"
    assert advise(DOUBTFUL, COSTS, 10, check=Check(0.05, since_look_min=2)) == "change"
    assert advise(DOUBTFUL, COSTS, 10, check=Check(0.05, since_look_min=20)) == "check"


def test_where_tools_get_checks_a_minute_of_life_is_worth_less_risk():
    scattered, alike = (RemainingLife(normal_life(100, sd_min)) for sd_min in (35, 3))
    life = RemainingLife(normal_life(50, 20))

    def kept_min(new, checked):
        costs = ChangeCosts(new, 2, checked=checked)
        return max(m for m in range(50) if advise(life, costs, m + 1, this_chance_min=m) == "keep")

    assert kept_min(scattered, True) < kept_min(scattered, False)
    assert kept_min(alike, True) == kept_min(alike, False)


def test_the_saving_is_that_of_simulated_verdicts():
    random = np.random.default_rng(0)
    left = DOUBTFUL.at(random.random(100_000))
    verdicts = np.digitize(left + random.normal(0, 10, left.size), [0, 25])
    times = np.append(0, np.arange(10, 80.0))[:, None]
    per_min = float(COSTS.waste(RemainingLife(np.ones(50)), 0))
    cost = per_min * np.maximum(left - times, 0) + 2 * ((left <= times) + np.maximum(times - left, 0) / 20)
    after = sum(cost[:, verdicts == verdict].sum(axis=1).min() for verdict in range(3)) / left.size
    saving = check_saving(DOUBTFUL, COSTS, np.array([0, 10]), Check(0))
    assert saving == pytest.approx(cost.mean(axis=1).min() - after, abs=0.005)


def test_the_schedule_for_one_tool_with_free_stops_decides_by_the_same_rule():
    random, seen = np.random.default_rng(1), Counter()
    for _ in range(200):
        late_cost, slot_cuts_min = random.uniform(0.5, 6), random.uniform(0.2, 25)
        one = tool(
            "T1",
            random.uniform(0, 70),
            random.uniform(1, 30),
            life_min=100,
            shares={"O1": slot_cuts_min / 30},
        )
        plant = plant_with(stop_min=0, late_cost_lives=late_cost, horizon_h=int(random.choice([1, 4])))
        now = [entry for entry in plan(plant, [machine(one)], at(6)).entries if entry.start == at(6)]
        advice = advise(
            RemainingLife(one.remaining_min),
            ChangeCosts(RemainingLife(one.new_life_min), late_cost, checked=True),
            (1 + INTO_SLOT) * slot_cuts_min,
            check=Check(2 * 1.5 / (50 + 3 * 1.5)),  # 2 min at 90 an hour, over a tool and its change
            this_chance_min=INTO_SLOT * slot_cuts_min,
        )
        assert ("keep" if not now else "check" if now[0].check_first else "change") == advice
        seen[advice] += 1
    assert min(seen["keep"], seen["check"], seen["change"]) > 20
