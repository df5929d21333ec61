"""Tools that last less than the horizon are changed again and again."""

from collections import Counter

import numpy as np
import pytest

from tests.support.scheduling import LIGHTS_OUT, at, machine, plant_with, tool
from toolwear.life.records import LIFE_LEVELS
from toolwear.scheduling.plan import plan
from toolwear.scheduling.records import Override

_DAYS = 4000


def share_of_nights_lasted(mill, changes, now, night, random):
    """Somebody makes just these changes, on many days with lives drawn afresh. A tool cuts 10 min an hour."""

    def draw(quantiles_min):
        return np.interp(random.random(_DAYS), LIFE_LEVELS, quantiles_min)

    lasted = np.ones(_DAYS, dtype=bool)
    for name in dict.fromkeys(each.sister_group or each.key for each in mill.tools):
        sisters = {each.key: each for each in mill.tools if (each.sister_group or each.key) == name}
        left, since = {key: draw(each.remaining_min) for key, each in sisters.items()}, now
        for time, key in [*((c.start, c.tool) for c in changes if c.tool in sisters), (night.end, None)]:
            to_cut = np.full(_DAYS, (time - since).total_seconds() / 360)
            for sister, life in left.items():
                left[sister], to_cut = np.maximum(life - to_cut, 0), np.maximum(to_cut - life, 0)
            if key:
                del left[key]
                left[key], since = draw(sisters[key].new_life_min), time
        lasted &= to_cut == 0
    return lasted.mean()


@pytest.mark.parametrize("seed", range(8))
def test_the_night_is_as_promised_for_somebody_who_makes_the_listed_changes_and_no_others(seed):
    random = np.random.default_rng(seed)

    def mill(name):
        alone = [
            tool(f"{name}{n}", random.uniform(10, 90), 20, life_min=random.uniform(135, 170)) for n in "12"
        ]
        sisters = [
            tool(f"{name}{n}", random.uniform(10, 60), 10, life_min=75, sister_group="s") for n in "34"
        ]
        return machine(*alone, *sisters, name=name)

    mills, stock = [mill("a"), mill("b")], {"end mill": (99, 99, 9, 12)[seed % 4]}
    overrides = {"a1": Override("pin", at(9.3)), "b4": Override("pin", at(8))} if seed > 3 else {}
    schedule = plan(plant_with(LIGHTS_OUT), mills, at(6), stock=stock, overrides=overrides)
    assert any(change.earlier_changes and change.start < at(18) for change in schedule.entries)
    for each, night in zip(mills, schedule.nights, strict=True):
        named = [change for change in schedule.entries if change.start < night.start and not change.lacks]
        lasted = share_of_nights_lasted(each, named, at(6), night, random)
        assert night.probability == pytest.approx(lasted, abs=0.04)


def test_a_short_life_is_changed_all_through_the_horizon_and_takes_the_stock_in_order():
    mill = machine(tool("T1", 20, life_min=40), tool("T2", 200, life_min=900))
    schedule = plan(plant_with(), [mill], at(0), stock={"end mill": 3})
    own = [change for change in schedule.entries if change.tool == "T1"]
    assert [change.earlier_changes for change in own] == list(range(len(own)))
    gaps_h = np.diff([change.start.timestamp() / 3600 for change in own])
    assert gaps_h.min() >= 2.5 and gaps_h.max() <= 4 and schedule.until - own[-1].start <= at(4) - at(0)
    assert [change for change in schedule.entries if not change.lacks] == own[:3]


def test_later_changes_take_the_technicians_time():
    mills = [machine(tool(f"T{n}", 10, life_min=20, change_min=20), name=f"m{n}") for n in range(4)]
    changes = plan(plant_with(), mills, at(0)).entries
    assert len(changes) > 30 and max(Counter(change.start for change in changes).values()) == 1


def test_an_override_concerns_the_mounted_tool_and_not_its_replacements():
    mill = machine(tool("T1", 0, condition="worn", life_min=40))
    changes = plan(plant_with(), [mill], at(0), overrides={"T1": Override("postpone", at(2))}).entries
    assert [(change.start, change.kind) for change in changes[:2]] == [(at(2), "worn"), (at(5.5), "due")]


def test_noise_moves_no_later_change():
    def starts(factor, previous):
        mill = machine(*(tool(f"T{n}", 20 * n * factor, 4, life_min=65 * factor) for n in (1, 2, 3)))
        return {c.key: c.start for c in plan(plant_with(), [mill], at(0), previous=previous).entries}

    first = starts(1, {})
    assert len(first) > 9 and starts(1.01, first) == starts(0.99, first) == first
