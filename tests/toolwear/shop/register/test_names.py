"""Machines and tool types are renamed and retired, by a person or after an edit of the plant file."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, text

from tests.support.roles import as_role
from tests.support.sheets import load, load_jobs
from tests.support.shop import END_MILL, START, Feed, Shop, at, tracker_bundle
from toolwear.core.errors import ToolwearError
from toolwear.models.bundle import load_bundle
from toolwear.plant.tools import ToolType
from toolwear.shop.live_models import LiveModels, add_bundle
from toolwear.shop.register.actions import Register
from toolwear.shop.register.queue import current_queue
from toolwear.store import models
from toolwear.store.alerts import list_alerts
from toolwear.store.overview import list_tools
from toolwear.store.renaming import name_columns
from toolwear_services.agents.processing import Processor

STOCKED = END_MILL | {"stock": 5}


def started(database, *machines, types=(STOCKED,), start_min=0.0, model=None, **settings):
    """The plant, restarted with a plant file that has these machines. The first one cuts."""
    stated = [{"name": name, "models": [model] if model else []} for name in machines]
    shop = Shop(database, types, machines=stated, **settings)
    shop.feed = Feed(machines[0] if machines else "mill", f"capture {start_min}", start_min)
    shop.cycle()
    return shop


def worn_in(database, *machines, minutes=30, **settings):
    shop = started(database, *machines, **settings)
    shop.cycle(shop.feed.event("replacement") + shop.feed.cut(minutes=minutes))
    return shop


def ages(shop):
    shop.planner.cycle(shop.feed.time + timedelta(minutes=3), replan=True)
    return {(v.life.machine, v.life.pocket): round(v.condition.cutting_min, 3) for v in shop.tools()}


def questions(shop):
    ages(shop)
    return [problem.message for problem in shop.plan().unmet if problem.cause == "name"]


def open_alerts(shop):
    return [(a.machine, a.kind) for a in shop.read(list_alerts, shop.feed.time) if a.tool]


def places_of(shop, scope, name):
    with shop.database.read() as connection:
        return [str(c) for c in name_columns(scope) if connection.scalar(select(c).where(c == name))]


def test_a_renamed_machine_keeps_its_history_and_its_gateway_may_keep_the_old_name(database, tmp_path):
    night = {"start": "14:00", "end": "06:00", "machines": ["mill"]}
    calendar = {"shifts": [{"start": "06:00", "end": "14:00"}], "unattended": [night]}
    types, model = [STOCKED | {"machines": ["mill"]}], tracker_bundle(tmp_path / "m.toolwear")
    shop = worn_in(database, "mill", types=types, calendar=calendar, model=model)
    load_jobs(shop, b"machine,program,parts\nmill,O1,10\n")
    entry = shop.register.rename("machine", "MILL", "Haas 1")
    late = shop.feed.cut(minutes=2) + shop.feed.cut("2", minutes=3)
    shop.cycle(late + late)
    Shop(database, types, machines=[{"name": "mill", "models": [model]}])  # restarted with the old file

    assert ages(shop) == {("Haas 1", "1"): 32, ("Haas 1", "2"): 3}
    found = shop.tool("2", "Haas 1")
    assert (found.life.tool_type, found.condition.basis) == ("End mill", "model")
    assert {night.machine for night in shop.plan().nights} == {"Haas 1"}
    assert [job.machine for job in shop.read(current_queue, shop.plant).jobs] == ["Haas 1"]
    assert places_of(shop, "machine", "mill") == [] == questions(shop)
    assert shop.register.measure("mill", "1", 100, confirmed=True).machine == "Haas 1"

    shop.register.undo(entry.id)
    assert ages(shop) == {("mill", "1"): 32, ("mill", "2"): 3}
    assert places_of(shop, "machine", "Haas 1") == []


def test_a_machine_that_has_cut_under_both_names_gets_one_history_and_can_be_parted_again(database):
    old = worn_in(database, "mill")
    shop = started(database, "haas", start_min=31)
    shop.cycle(shop.feed.cut(minutes=4) + shop.feed.cut("2", minutes=1))
    assert ages(shop) == {("haas", "1"): 4, ("haas", "2"): 1}
    assert 'toolwear register rename PLANT machine "mill" "haas"' in questions(shop)[0]
    shop.register.override(shop.tool("1", "haas").life.id, "pin", datetime.now(UTC) + timedelta(hours=1))

    entry = shop.register.rename("machine", "mill", "haas")
    assert ages(shop) == {("haas", "1"): 34, ("haas", "2"): 1} and questions(shop) == []
    assert shop.tool("1", "haas").condition.age_known and len(shop.lives()) == 2
    assert shop.entries("pin")[0].life_id == shop.tool("1", "haas").life.id

    old.feed.time_s = 40 * 60
    shop.cycle(old.feed.event("replacement", "2") + old.feed.cut("3", minutes=2), at(50))
    shop.register.undo(entry.id)
    shop.register.reinstate("machine", "mill")
    apart = {("haas", "1"): 4, ("haas", "2"): 1, ("mill", "1"): 30, ("mill", "2"): 0, ("mill", "3"): 2}
    assert ages(shop) == apart
    assert shop.entries("pin")[0].life_id == shop.tool("1", "haas").life.id


def test_a_recording_that_was_read_under_both_names_counts_once(sqlite_database):
    worn_in(sqlite_database, "mill")
    shop = worn_in(sqlite_database, "haas")
    shop.register.rename("machine", "mill", "haas")
    assert ages(shop) == {("haas", "1"): 30}


def test_cutting_that_two_gateways_sent_under_two_names_counts_once_until_they_are_parted(sqlite_database):
    shop = started(sqlite_database)
    for name in ("mill", "haas"):
        shop.cycle(Feed(name, f"of {name}").cuts([100] * 3), at(10))
    entry = shop.register.rename("machine", "mill", "haas")
    assert ages(shop) == {("haas", "1"): 3}
    shop.register.undo(entry.id)
    assert ages(shop) == {("haas", "1"): 3, ("mill", "1"): 3}


def test_a_promoted_model_outlasts_a_new_name_in_the_plant_file(sqlite_database, tmp_path):
    first = tracker_bundle(tmp_path / "first.toolwear")
    started(sqlite_database, "mill", model=first)
    with sqlite_database.write() as connection:
        add_bundle(connection, better := load_bundle(tracker_bundle(tmp_path / "better.toolwear")), "ann")
        models.assign(
            connection, models.ModelSlot("machine", "mill", "sensors", "live"), better.version, "ann"
        )
    worn_in(sqlite_database, "mill", model=first)
    started(sqlite_database, "haas", model=first).register.rename("machine", "mill", "haas")
    shop = started(sqlite_database, "haas", model=first)
    assert shop.live_models.live("haas", None, False) == {"sensors": better.version}


def test_a_machine_that_is_commented_out_holds_nothing_and_comes_back_as_it_was(sqlite_database):
    shop = worn_in(sqlite_database, "mill", "lathe", minutes=39)
    shop.register.measure("mill", "1", 320, at(39.5))
    before = ages(shop), open_alerts(shop), shop.plan().changes[0].entry.kind
    assert before == ({("mill", "1"): 39}, [("mill", "worn")], "worn")

    shop = started(sqlite_database, "lathe", start_min=45)
    assert (ages(shop), open_alerts(shop), shop.plan().changes) == ({}, [], [])
    assert [line.needed for line in shop.plan().stock] == [0]
    assert "mill is no longer in the plant file" in questions(shop)[0]
    assert len(shop.read(list_tools, at(45), "mill")) == 1

    shop = started(sqlite_database, "mill", "lathe", start_min=50)
    assert (ages(shop), open_alerts(shop), shop.plan().changes[0].entry.kind) == before and questions(
        shop
    ) == []


def test_a_planner_service_with_an_older_file_keeps_a_machine_while_it_reports(sqlite_database):
    worn_in(sqlite_database, "mill", "lathe")
    shop = started(sqlite_database, "lathe")
    shop.feed = Feed("mill", "later", (datetime.now(UTC) - START).total_seconds() / 60)
    shop.cycle(shop.feed.event("heartbeat") + shop.feed.event("heartbeat"))
    assert list(ages(shop)) == [("mill", "1")]
    shop.planner.cycle(shop.feed.time + timedelta(hours=2))
    assert shop.tools() == []


def test_a_machine_that_no_file_has_is_retired_after_a_silent_week_whatever_its_name(sqlite_database):
    shop = started(sqlite_database, "mill")
    shop.cycle(Feed(" odd\x07").cut(), at(10))
    assert len(shop.tools()) == 1
    shop.cycle(now=at(8 * 24 * 60))
    assert shop.tools() == []


def test_a_retired_machine_raises_no_alert_and_its_cutting_still_counts(sqlite_database):
    shop = worn_in(sqlite_database, "mill")
    shop.register.retire("machine", "mill")
    shop.cycle(shop.feed.cuts([100] * 4, minutes=25), at(400))
    assert shop.read(list_alerts, at(400)) == [] == shop.plan().changes
    assert ages(started(sqlite_database, "mill")) == {}  # a person's word outlasts a restart
    with pytest.raises(ToolwearError, match="mill is retired"):
        shop.register.mount("mill", "5")
    shop.register.reinstate("machine", "mill")
    assert ages(shop) == {("mill", "1"): 130} and shop.plan().changes
    assert open_alerts(shop) != []


def test_a_fleet_whose_file_names_no_machines_is_asked_and_nothing_is_retired(sqlite_database):
    shop = worn_in(sqlite_database)
    shop.feed = Feed("haas", "new", 31)
    shop.cycle(shop.feed.cut(minutes=10))
    assert len(ages(shop)) == 2 and '"mill" "haas"' in questions(shop)[0]
    shop.register.rename("machine", "mill", "haas")
    assert ages(shop) == {("haas", "1"): 40}


def test_names_can_go_back_be_freed_and_not_be_taken_by_mistake(sqlite_database):
    shop = worn_in(sqlite_database, "mill", "lathe")
    first = shop.register.rename("machine", "mill", "haas")
    for old, new, cause in (
        ("haas", "Lathe", "names both haas and lathe"),
        ("lathe", "mill", "former name of haas"),
        ("mill", "x", "renamed to haas already"),
        ("haas", " ", "Give the new name"),
        ("haas", "a\0b", "plain text"),
        ("hass", "x", "no machine 'hass'"),
    ):
        with pytest.raises(ToolwearError, match=cause):
            shop.register.rename("machine", old, new)
    back = shop.register.rename("machine", "haas", "mill")
    shop.cycle(shop.feed.cut(minutes=1))
    assert ages(shop) == {("mill", "1"): 31}
    with pytest.raises(ToolwearError, match=f"Entry {back.id} has changed that name"):
        shop.register.undo(first.id)
    shop.register.undo(back.id)
    assert ages(shop) == {("haas", "1"): 31}

    shop = started(sqlite_database, "mill", "haas", start_min=40)
    assert "names both mill and haas" in questions(shop)[0]
    shop.register.reinstate("machine", "mill")
    shop.cycle(shop.feed.cut(minutes=2))
    assert ages(shop) == {("haas", "1"): 31, ("mill", "1"): 2}


def used_type(database):
    """Two of its five tools are used."""
    shop = started(database, "mill")
    shop.register.count_stock("End mill", 5)
    shop.cycle(shop.feed.cut(minutes=1))
    for _ in range(2):
        shop.register.change("mill", "1", reason="worn")
    ages(shop)
    return shop


def test_a_type_that_only_has_a_new_name_in_the_file_keeps_its_tools_and_stock(sqlite_database):
    used_type(sqlite_database)
    for name in ("End mil", "End mill", "Fräser 12", "FRÄSER 12"):
        shop = started(sqlite_database, "mill", types=[STOCKED | {"name": name}])
        assert {name: one.stock for name, one in shop.types().items()} == {name: 3}
        assert {view.life.tool_type for view in shop.lives()} == {name} and questions(shop) == []


def test_a_type_that_was_also_edited_is_asked_about_and_its_old_self_claims_no_pocket(database):
    used_type(database)
    shop = started(database, "mill", types=[STOCKED | {"name": "Rougher", "cost": 70}], start_min=5)
    shop.cycle(shop.feed.cut("2"))
    assert shop.tool("2").life.tool_type == "Rougher" and shop.types()["End mill"].stock is None
    assert 'rename PLANT type "End mill" "Rougher"' in questions(shop)[0]

    entry = shop.register.rename("tool_type", "end mill", "Rougher")
    assert [(t.name, t.cost, t.stock) for t in shop.types().values()] == [("Rougher", 70, 3)]
    shop.register.change("mill", "1")
    assert {view.life.tool_type for view in shop.lives()} == {"Rougher"} and questions(shop) == []
    assert places_of(shop, "tool_type", "End mill") == []

    shop.register.undo(entry.id)
    assert [shop.tool(pocket).life.tool_type for pocket in "12"] == ["End mill", "Rougher"]
    assert [t.cost for t in shop.types().values()] == [50, 70]


def test_a_type_that_a_person_renamed_stays_so_under_the_old_file(sqlite_database):
    used_type(sqlite_database).register.rename("tool_type", "End mill", "Rougher")
    shop = started(sqlite_database, "mill")
    load(shop, b"tool_type,cost\nEnd mill,55\n")
    assert [(t.name, t.cost, t.stock) for t in shop.types().values()] == [("Rougher", 55, 3)]
    assert shop.register.mount("mill", "9", tool_type="End mill").tool_type == "Rougher"


def test_a_type_is_retired_once_no_tool_of_it_is_mounted_and_comes_back_with_its_stock(sqlite_database):
    shop = used_type(sqlite_database)
    with pytest.raises(ToolwearError, match="still mounted: mill T1"):
        shop.register.retire("tool_type", "End mill")
    shop.register.unmount("mill", "1")
    shop.register.retire("tool_type", "End mill")
    shop.cycle(shop.feed.cut("2"))
    assert shop.plan().stock == [] and shop.tool("2").life.tool_type is None
    for refused in (
        lambda: shop.register.count_stock("End mill", 2),
        lambda: shop.register.save_type(ToolType(name="end mill")),
    ):
        with pytest.raises(ToolwearError, match="End mill is retired"):
            refused()
    shop.register.reinstate("tool_type", "End mill")
    assert shop.types()["End mill"].stock == 3 and shop.tool("2").life.tool_type == "End mill"


def test_a_sister_group_is_one_whatever_its_letter_case(sqlite_database):
    shop = started(sqlite_database, "mill")
    rows = "mill,1,End mill,Roughing,39\nmill,11,End mill,roughing,0\n"
    load(shop, f"machine,pocket,tool_type,sister_group,age_min\n{rows}".encode())
    shop.register.mount("mill", "12", sister_group=" ROUGHING")
    assert [view.life.sister_group for view in shop.tools()] == ["Roughing"] * 3


def test_each_role_has_the_rights_for_its_part_and_grafana_follows(timescale_database):
    old = worn_in(timescale_database, "mill", "lathe")
    shop = started(timescale_database, "haas", "lathe", start_min=31)
    shop.cycle(shop.feed.cut(minutes=4))
    with ExitStack() as stack:
        limited, agent, planner = (
            stack.enter_context(as_role(shop.database, role)) for role in ("console", "agent", "planner")
        )
        console = Register(shop.plant, limited, "bea")
        entry = console.rename("machine", "mill", "haas")
        old.feed.time_s = 40 * 60
        Processor(agent, LiveModels(agent)).process(old.feed.cut(minutes=1))
        console.retire("machine", "lathe")
        assert ages(shop) == {("haas", "1"): 35}
        with shop.database.read() as connection:
            assert connection.scalars(text("SELECT machine FROM dashboards.fleet")).all() == ["haas"]
        console.undo(entry.id)
        console.undo(console.rename("tool_type", "End mill", "Rougher").id)
        assert ages(started(planner, "HAAS", start_min=50)) == {("HAAS", "1"): 4}
