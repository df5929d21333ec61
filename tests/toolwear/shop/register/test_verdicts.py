"""A verdict by eye has the rules of a measurement."""

import pytest

from tests.support.shop import Shop, at
from toolwear.core.errors import ToolwearError, UnconfirmedError
from toolwear.shop.register.history import receipt_in_words
from toolwear.store.overview import list_shelf
from toolwear.store.tool_states import pending_updates


@pytest.fixture
def shop(sqlite_database):
    """T1 has cut 20 of its 40 minutes."""
    shop = Shop(sqlite_database)
    shop.cycle(shop.feed.event("replacement") + shop.feed.cuts([100] * 10, minutes=2.0))
    return shop


def receipt(shop, entry):
    return shop.read(receipt_in_words, entry, shop.plant.timezone)


@pytest.mark.parametrize("has_come_out", [False, True])
def test_entering_undoing_and_redoing_each_update_that_life_from_its_time(shop, has_come_out):
    life = shop.tool().life.id
    if has_come_out:
        shop.register.change("mill", "1", time=shop.feed.time)
        shop.cycle()
    for time in (at(11), at(30)):
        entry = shop.register.measure("mill", "1", time=time, life_id=life, verdict="good")
        for step in (shop.register.undo, shop.register.redo, None):
            assert [(one.life_id, one.since) for one in shop.read(pending_updates, 10)] == [(life, time)]
            shop.cycle()
            if step:
                step(entry.id)


def test_a_verdict_with_a_change_is_of_the_edge_that_came_out_also_after_the_controllers_report(shop):
    old = shop.tool().life.id
    shop.cycle(shop.feed.event("replacement") + shop.feed.cuts([100]))
    entry = shop.register.change("mill", "1", reason="scheduled", verdict="good", expected_life=old)
    assert entry.life_id == old and old in {one.life_id for one in shop.read(pending_updates, 10)}
    assert "scheduled, looked good" in receipt(shop, entry)


def test_a_verdict_that_is_better_than_what_was_known_is_questioned(shop):
    measure = shop.register.measure
    measure("mill", "1", time=at(8), verdict="near_end")
    with pytest.raises(UnconfirmedError, match='"spent", but the tool looked near its end on'):
        measure("mill", "1", time=at(5), verdict="spent")
    slip = measure("mill", "1", verdict="spent")
    for act in (measure, shop.register.change):
        with pytest.raises(UnconfirmedError, match='"good", but the tool looked spent on'):
            act("mill", "1", verdict="good")
    shop.register.undo(slip.id)
    with pytest.raises(UnconfirmedError, match="310 um reach the wear limit of 300 um"):
        measure("mill", "1", 310, verdict="near_end")
    measure("mill", "1", 310)
    with pytest.raises(UnconfirmedError, match="measured 310 um, with a limit of 300 um, on"):
        measure("mill", "1", verdict="good")
    assert [e.verdict for e in shop.entries("measure") if not e.undone_at] == ["near_end", None]
    assert measure("mill", "1", verdict="good", confirmed=True).verdict == "good"


def test_a_measurement_takes_back_a_spent_verdict_only_when_that_is_meant(shop):
    shop.register.measure("mill", "1", verdict="spent")
    with pytest.raises(UnconfirmedError, match="no longer counts as worn out"):
        shop.register.measure("mill", "1", 240)
    assert "checked on" in receipt(shop, shop.register.measure("mill", "1", 240, verdict="spent"))


@pytest.mark.parametrize("verdict", ["good", "spent"])
def test_the_look_of_the_edge_that_came_out_is_not_given_to_the_new_one_unasked(shop, verdict):
    old = shop.register.change("mill", "1", reason="scheduled").life_id
    with pytest.raises(UnconfirmedError, match="may be of the edge that came out"):
        shop.register.measure("mill", "1", verdict=verdict)
    assert shop.register.measure("mill", "1", verdict=verdict, life_id=old).life_id == old


def test_what_says_nothing_or_contradicts_itself_is_refused(shop):
    with pytest.raises(ToolwearError, match="Give a verdict or the measured flank wear"):
        shop.register.measure("mill", "1")
    with pytest.raises(ToolwearError, match="cannot have come out worn and have looked good"):
        shop.register.change("mill", "1", reason="worn", verdict="good", confirmed=True)
    assert shop.register.change("mill", "1", reason="broken", verdict="good").verdict == "good"


def test_a_spent_tool_stays_worn_out_on_the_shelf_and_is_due_when_it_is_put_back(shop):
    shop.register.describe("mill", "1", tool="A")
    life = shop.register.change("mill", "1", reason="setup", verdict="spent").life_id
    shop.cycle()
    assert [view.condition.is_worn for view in shop.read(list_shelf, shop.feed.time)] == [True]
    mount = shop.register.mount("mill", "2", tool="A")
    shop.planner.cycle(replan=True)
    assert shop.tool("2").condition.is_worn and shop.tool("2").change_by
    assert "counts as worn out" in receipt(shop, mount)
    shop.register.undo(mount.id)
    shop.register.measure("mill", "1", life_id=life, verdict="near_end", confirmed=True)
    assert "worn out" not in receipt(shop, shop.register.mount("mill", "2", tool="A"))
