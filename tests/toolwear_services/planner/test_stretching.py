import re

import pytest

from tests.support.closed_loop import ClosedLoop
from tests.support.console import browsing
from tests.support.sheets import load
from tests.support.shop import END_MILL, Shop, tracker_bundle
from toolwear.core.errors import ToolwearError
from toolwear.shop.learning.type_trackers import stretches_of

TYPE = {"name": "End mill", "nominal_life_min": 400, "cost": 50, "pockets": ["1", "2"]}
# So that the step decides, and neither the risk nor the cost.
BOLD = {"horizon_h": 72, "checks": False, "stretch_risk_percent": 40, "late_cost_lives": 0.1}
ASKED = "Please enter how it looks when it comes out."


def shop_after(database, lives, tool_type=TYPE, **schedule):
    """Each past life is (minutes, reason, verdict). A tool cuts a fifth of the time: 6 minutes a slot."""
    shop = Shop(database, [tool_type], schedule=BOLD | schedule)
    for life in lives:
        end(shop, *life)
    return shop


def end(shop, minutes, reason, verdict):
    shop.register.mount("mill-2", "1", age_min=minutes, time=shop.feed.time)
    shop.feed.time_s += 600
    shop.register.change("mill-2", "1", reason=reason, verdict=verdict, time=shop.feed.time, confirmed=True)
    shop.feed.time_s += 600


def running(shop, age_min=300, **mounting):
    shop.register.mount("mill", "1", age_min=0, time=shop.feed.time, **mounting)
    shop.send(shop.feed.cut("1", age_min, program="O0", windows=0))
    for _ in range(3):
        shop.send(shop.feed.cut("1", 1.0, windows=0) + shop.feed.cut("9", 4.0, windows=0))
    return planned(shop)


def planned(shop):
    """The age at which the tool is to be changed, and that change."""
    shop.planner.cycle(shop.feed.time, replan=True)
    change = next(one.entry for one in shop.plan().changes if one.tool.life.id == shop.tool().life.id)
    ahead_min = max((change.start - shop.feed.time).total_seconds() / 60, 0)
    return shop.tool().condition.cutting_min + ahead_min / 5.03, change


def good(minutes, count=4):
    return [(minutes, "scheduled", "good")] * count


def test_tools_that_came_out_good_earn_one_step_and_the_list_says_so(database):
    shop = shop_after(database, good(500))
    age_min, change = running(shop)
    assert 560 < age_min <= 575
    assert "may now cut for up to 575 min, 44% past the nominal 400 min" in change.reason
    assert "because 4 in a row were found in good order" in change.reason
    assert change.reason.endswith(f"would pass 40%. {ASKED}")
    later = next(one.entry for one in shop.plan().changes if one.entry.earlier_changes)
    assert 560 < (later.start - change.start).total_seconds() / 60 / 5.03 < 582


def test_tools_that_nobody_looked_at_earn_no_step(sqlite_database):
    age_min, change = running(shop_after(sqlite_database, [(400, "scheduled", None)] * 4))
    assert 385 < age_min <= 400
    assert "kept to the nominal 400 min until one is found in good order" in change.reason
    assert change.reason.endswith(ASKED)


@pytest.mark.parametrize(("reason", "verdict"), [("worn", None), ("broken", None), ("scheduled", "spent")])
def test_a_late_tool_takes_the_step_back_until_it_is_undone(sqlite_database, reason, verdict):
    shop = shop_after(sqlite_database, [*good(500), (570, reason, verdict)])
    age_min, change = running(shop)
    assert age_min <= 500
    assert "up to 500 min, 25% past the nominal 400 min, after a step back" in change.reason
    shop.register.undo(shop.entries("replace")[-1].id)
    planned(shop)
    assert shop.read(stretches_of, shop.types(), shop.plant.schedule)["End mill"].reach_min == pytest.approx(
        575
    )


def test_a_tool_that_broke_young_takes_no_step_back(sqlite_database):
    _, change = running(shop_after(sqlite_database, [*good(500), (30, "broken", None)]))
    assert "up to 575 min" in change.reason


@pytest.mark.parametrize(("of_plant", "of_type"), [(0, None), (5, "0%")])
def test_no_risk_means_never_past_the_nominal_life(sqlite_database, of_plant, of_type):
    tool_type = TYPE | {"stretch_risk_percent": of_type}
    shop = shop_after(sqlite_database, good(500), tool_type, stretch_risk_percent=of_plant, checks=True)
    age_min, change = running(shop)
    assert 385 < age_min <= 400
    assert "kept to the nominal 400 min, as no risk is accepted" in change.reason
    assert not change.check_first


def test_the_risk_bounds_a_change_however_cheap_lateness_is(sqlite_database):
    lives = [*((minutes, "worn", None) for minutes in (900, 1200, 1000, 1100)), *good(900, 2)]
    shop = shop_after(sqlite_database, lives, stretch_risk_percent=5)
    age_min, change = running(shop)
    assert age_min > 400
    assert 0.03 < change.late_probability < 0.06
    load(shop, b"tool_type,stretch_risk_percent\nEnd mill,20 %\n")
    bolder_min, change = planned(shop)
    assert bolder_min > age_min + 50
    assert change.late_probability < 0.22


def test_an_unseen_end_is_sought_up_to_the_risk_however_dear_lateness_is(sqlite_database):
    shop = shop_after(sqlite_database, good(400, 1), late_cost_lives=100, stretch_risk_percent=10)
    assert 0.08 < running(shop, 100)[1].late_probability < 0.12
    end(shop, 500, "scheduled", "near_end")
    assert planned(shop)[1].late_probability < 0.02


def test_a_check_lets_one_tool_go_a_step_further(sqlite_database):
    shop = shop_after(sqlite_database, good(500), checks=True, check_min=0.5)
    _, change = running(shop, 570)
    assert change.check_first
    shop.register.measure("mill", "1", verdict="good", time=shop.feed.time, confirmed=True)
    age_min, change = planned(shop)
    assert 600 < age_min <= 1.15 * 573
    assert re.search("It may cut for up to 659 min, .* found in good order at 573 min", change.reason)


def test_a_tool_that_would_go_too_far_in_the_night_is_changed_before_it(sqlite_database):
    hour = (Shop(sqlite_database).feed.time.hour + 13) % 24
    evening, morning = f"{hour}:00", f"{(hour + 12) % 24}:00"
    calendar = {
        "shifts": [{"start": morning, "end": evening}],
        "unattended": [{"start": evening, "end": morning}],
    }
    shop = Shop(sqlite_database, [TYPE], calendar=calendar, schedule=BOLD)
    for life in good(500):
        end(shop, *life)
    age_min, change = running(shop, 450)
    assert change.end == shop.plan().nights[0].start
    assert age_min < 520
    assert "up to 575 min" in change.reason


def test_sister_tools_are_planned_by_cost_alone(sqlite_database):
    shop = shop_after(sqlite_database, [], stretch_risk_percent=0)
    shop.register.mount("mill", "2", age_min=100, sister_group="A", time=shop.feed.time)
    age_min, change = running(shop, 380, sister_group="A")
    assert age_min > 420
    assert "nominal" not in change.reason


def test_a_model_needs_no_steps_but_keeps_to_the_risk(sqlite_database, tmp_path):
    shop = Shop(
        sqlite_database, [END_MILL | {"nominal_life_min": 10}], tracker_bundle(tmp_path / "m.toolwear")
    )
    shop.register.mount("mill", "1", age_min=0, time=shop.feed.time)
    for minute in range(1, 6):
        shop.send(shop.feed.cut("1", 1.0, 100 + 1.2 * minute) + shop.feed.cut("9", 9.0, windows=0))
    assert "Its model may let it cut past the nominal 10 min." in planned(shop)[1].reason
    before = shop.tool().change_by
    load(shop, b"tool_type,stretch_risk_percent\nEnd mill,0\n")
    planned(shop)
    assert shop.tool().change_by < before


@pytest.mark.parametrize("typed", ["0.05", "-1", "80"])
def test_a_risk_that_cannot_be_meant_is_refused(sqlite_database, typed):
    with pytest.raises(ToolwearError, match="a percentage from 1 to 50"):
        load(Shop(sqlite_database), f"tool_type,stretch_risk_percent\nEnd mill,{typed}\n".encode())


def test_the_console_says_how_far_tools_go_and_takes_the_risk(sqlite_database):
    shop = shop_after(sqlite_database, good(500))
    running(shop, 560)
    said, life_id = "Tools of this type may now cut for up to 575 min", shop.tool().life.id
    with browsing(shop.plant, sqlite_database) as client:
        for address in ("/register", "/changes?hours=0", f"/tools/{life_id}"):
            assert said in client.get(address).text
        assert "Please look at its edge." in client.get(f"/tools/{life_id}/change").text
        client.post("/api/v1/save-type", json=TYPE | {"stretch_risk_percent": 0}).raise_for_status()
        assert client.get("/api/v1/tool-types").json()[0]["stretch_risk_percent"] == 0
        assert said not in client.get("/register").text
        assert re.search(
            r'name="stretch_risk_percent"[^>]*value="0"', client.get("/register/type?name=End mill").text
        )


def test_a_simulated_shop_that_follows_the_list_gets_more_from_its_tools(sqlite_database):
    loop = ClosedLoop(sqlite_database, seed=0, types=1, nominal_share=0.4, slots_a_life=24, horizon_h=2)
    (lives,), by_counter = loop.run(2), loop.pockets[0].by_counter(2)
    assert sum(life.used for life in lives) > 1.15 * sum(life.used for life in by_counter)
    assert sum(life.is_late for life in lives) <= 1
