"""Nobody's work is lost, and the record can be read."""

import pytest

from tests.support.console import browsing, busy_shop, replan, words
from tests.support.learning import END_MILL, LearningShop
from toolwear.core.errors import ConflictError, ToolwearError
from toolwear.plant.tools import ToolType
from toolwear.shop.register.queue import clear_queue
from toolwear.store.alerts import answer_alert, list_alerts
from toolwear_services.console.access.accounts import Accounts


def worn_alert(shop):
    shop.register.measure("mill", "1", 350)
    replan(shop)
    return next(alert for alert in shop.read(list_alerts, shop.feed.time) if alert.kind == "worn")


def test_a_program_that_saves_the_type_that_it_read_overwrites_no_edit_and_no_count(shop, client):
    def save(fields):
        return client.post("/api/v1/save-type", json=fields)

    (read,) = client.get("/api/v1/tool-types").json()
    assert "cost of one life 60 (was 50)" in save(read | {"cost": 60}).json()["message"]
    late = save(read | {"nominal_life_min": 45})
    assert late.status_code == 409 and "cost of one life 60" in late.json()["detail"]
    shop.register.count_stock("End mill", 5)
    (read,) = client.get("/api/v1/tool-types").json()
    shop.register.change("mill", "1")
    assert save(read).status_code == 409
    assert "saved unchanged" in save(read | {"stock": None}).json()["message"]
    assert [(t.cost, t.nominal_life_min, t.stock) for t in shop.types().values()] == [(60, 40, 4)]


def test_the_log_has_numbers_answers_replaced_values_and_undoings(database):
    shop = busy_shop(database)
    alert = worn_alert(shop)
    with database.write() as connection:
        answer_alert(connection, alert.id, "acknowledge", "bea", shop.feed.time, note="<i>chipped")
    with pytest.raises(ConflictError, match="bea has answered"), database.write() as connection:
        answer_alert(connection, alert.id, "false", "carl", shop.feed.time)
    for name in ("A-1", "A-2"):
        shop.register.describe("mill", "2", tool=name)
    counts = [shop.register.count_stock("End mill", count).id for count in (5, 7, None)]
    shop.register.undo(counts[2])
    shop.register.redo(shop.register.undo(counts[1]).id)
    clear_queue(shop.register)
    with browsing(shop.plant, database) as client:
        log = words(client.get("/log"))
        for path in ("/alerts", "/machines/mill", f"/tools/{alert.tool}", "/log?machine=mill"):
            assert "acknowledged: <i>chipped" in words(client.get(path))
    for expected in (
        "tool A-2, its name was A-1",
        "7 in stock, the count before was 5",
        "UNDONE by ann on",
        f"entry {counts[2]} undone",
        f"entry {counts[1]} redone, which ann had undone on",
        "job queue emptied",
    ):
        assert expected in log
    assert shop.types()["End mill"].stock == 7


def test_undo_deletes_a_type_only_while_no_tool_has_it(shop):
    with pytest.raises(ToolwearError, match="End mill, which is in use: mill T1, mill T2"):
        shop.register.undo(shop.entries("type")[0].id)
    tap = shop.register.undo(shop.register.save_type(ToolType(name="Tap")).id)
    assert list(shop.types()) == ["End mill"]
    shop.register.redo(tap.id)
    assert list(shop.types()) == ["End mill", "Tap"]


def test_a_redo_brings_back_the_tools_as_they_were(shop):
    shop.cycle(shop.feed.event("replacement") + shop.feed.cuts([100] * 3))
    ended = shop.lives()[0].life.id
    entries = [
        shop.register.change("mill", "1", reason="worn", expected_life=ended),
        shop.entries("replace")[-2],
        shop.register.unmount("mill", "2"),
        shop.register.rename("machine", "mill-2", "lathe"),
    ]
    shop.cycle()
    before = [view.life for view in shop.lives()], shop.ages()
    for entry in entries:
        shop.register.undo(entry.id)
        shop.cycle()
        shop.register.redo(entry.id)
        shop.cycle()
        assert ([view.life for view in shop.lives()], shop.ages()) == before, entry
    with pytest.raises(ToolwearError, match="not undone"):
        shop.register.redo(entries[0].id)


def test_an_override_that_would_do_nothing_is_refused(shop):
    life = int(worn_alert(shop).tool)
    for kind, why in (("dismiss", "is worn, so it stays on the list"), ("release", "is not pinned")):
        with pytest.raises(ToolwearError, match=why):
            shop.register.override(life, kind)


def test_a_refusal_calls_each_field_what_its_form_does(client):
    limits = {"name": "Tap", "wear_limit_um": 100, "fresh_below_um": 200}
    for path, fields, sentence in (
        ("move", {"machine": "mill", "pocket": 1, "to_machine": "mill"}, '"To pocket" is missing.'),
        ("save-type", limits, '"Fresh below" must not be above "Wear limit".'),
        ("save-type", {"name": "Tap", "change_min": 5000}, '"Minutes to change it" must be 1,440 or less.'),
    ):
        assert sentence in words(client.post(f"/do/{path}", data=fields))


def test_a_form_without_a_login_leads_back_to_its_page_and_a_viewer_can_read_a_type(shop):
    Accounts(shop.database).add_user("vic", "viewer", "a long password")
    with browsing(shop.plant, shop.database, login=True) as client:
        page = "/register/type?name=End+mill"
        back = client.post("/do/save-type", headers={"Referer": f"{client.base_url}{page}"}).url.params[
            "back"
        ]
        read = words(client.post("/login", data={"name": "vic", "password": "a long password", "back": back}))
    assert "Nominal life 40 min" in read and "Pockets 1, 2" in read and "Save" not in read


def test_a_roll_back_names_its_goal_and_can_be_reversed(sqlite_database, tmp_path):
    shop = LearningShop(sqlite_database, tmp_path)
    old, new = shop.model("old"), shop.model("new")
    for version in (old, new):
        shop.registry.assign(version, [END_MILL], "live")
    shop.cycle(shop.feed.event("replacement") + shop.feed.cuts(range(100, 105)))
    form = {"scope": "tool_type", "target": "End mill", "version": new, "now": True, "back": "/models"}
    with browsing(shop.plant, sqlite_database) as client:
        assert f"Roll back to old {old}" in words(client.get("/models"))
        for action, version in (("rollback", old), ("assign", new)):
            page = words(client.post(f"/do/models/{action}", data=form))
            assert ("Make it live again" in page) == (action == "rollback")
            shop.cycle()
            assert shop.tool().condition.model_version == version
