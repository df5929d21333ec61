"""An entry does what was meant, or is refused. None is saved to do nothing."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.shop import Shop
from toolwear.core.errors import ToolwearError
from toolwear.plant.machines import Machine
from toolwear.shop.register.types import tool_type_from

SHIFTS = [{"start": "06:00", "end": "14:00"}]


def drill(**fields):
    return tool_type_from({"name": "drill", **fields})


def test_a_range_of_pockets_gives_each_of_them_the_type_on_a_machine_in_any_letter_case(sqlite_database):
    shop = Shop(sqlite_database, types=[{"name": "tap", "pockets": ["T7..T9, 12"]}])
    shop.register.save_type(drill(pockets="41-45; 1 2 3", machines="MILL"))
    meant = {"41": "drill", "43": "drill", "45": "drill", "46": None, "2": "drill", "8": "tap", "12": "tap"}
    for pocket in meant:
        shop.register.mount("mill", pocket)
    assert {view.life.pocket: view.life.tool_type for view in shop.tools()} == meant
    with pytest.raises(ToolwearError, match="both claim T9"):
        shop.register.save_type(drill(pockets="9-11"))


def test_conditions_hold_for_a_range_of_pockets_unless_one_has_its_own():
    machine = Machine(name="mill", tool_conditions={"3": {"teeth": 2}, "1-4": {"teeth": 4}})
    assert [machine.conditions_of(pocket).teeth for pocket in "2345"] == [4, 2, 4, None]


def test_what_would_do_nothing_is_refused_with_the_cause(sqlite_database):
    shop = Shop(sqlite_database)
    register, past = shop.register, datetime.now(UTC) - timedelta(minutes=10)
    register.mount("mill", "1")
    life, before = shop.tool().life.id, shop.entries()
    for cause, act in (
        ("has passed", lambda: register.override(life, "pin", past)),
        ("has passed", lambda: register.override(life, "postpone", past)),
        ("is not pinned", lambda: register.override(life, "release")),
        ("Did you mean mill-2", lambda: register.save_type(drill(pockets="5", machines="mil-2"))),
        ("'45-41' names no pockets", lambda: register.save_type(drill(pockets="45-41"))),
        ("'41-' names no pockets", lambda: register.save_type(drill(pockets="41-"))),
        ("names no pockets", lambda: register.save_type(drill(pockets="4*"))),
        ("as in 0.1 mm", lambda: register.save_type(drill(fresh_below_um="0,1"))),
        ("is several pockets", lambda: register.mount("mill", "41-45")),
    ):
        with pytest.raises(ToolwearError, match=cause):
            act()
    assert shop.entries() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"types": [{"name": "tap", "machines": ["mil-2"]}]}, "Did you mean mill-2.*tool type tap"),
        ({"types": [{"name": "tap", "pockets": ["45-41"]}]}, "tap.*names no pockets"),
        (
            {"calendar": {"shifts": SHIFTS, "unattended": [SHIFTS[0] | {"machines": ["Mill"]}]}},
            "Did you mean mill.*unattended hours",
        ),
    ],
)
def test_the_plan_goes_on_and_names_a_setting_that_does_nothing(sqlite_database, settings, cause):
    shop = Shop(sqlite_database, **settings)
    shop.cycle(shop.feed.cut())
    (message,) = [one.message for one in shop.plan().unmet if one.cause == "setting"]
    assert re.search(cause, message) and shop.ages() == [1]


def test_the_shelf_does_not_become_a_pocket(sqlite_database):
    register = Shop(sqlite_database).register
    register.mount("mill", "1")
    with pytest.raises(ToolwearError, match="shelf is not a pocket"):
        register.move("mill", "1", "mill", " Shelf")
    with pytest.raises(ToolwearError, match="shelf is not a pocket"):
        register.mount("mill", "shelf")
