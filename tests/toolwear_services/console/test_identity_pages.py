from datetime import UTC, datetime, timedelta

from tests.support.console import browsing, replan, words
from tests.support.shop import END_MILL, Shop
from toolwear.shop.register.log import record_replacements
from toolwear.store.register import REGISTER_LOCK


def test_a_name_shows_on_fleet_and_on_the_shelf_and_brings_its_tool_back(shop, client):
    shop.register.describe("mill", "1", tool="EM-204")
    assert "EM-204" in words(client.get("/"))
    shop.register.change("mill", "1", reason="setup")
    replan(shop)
    assert "EM-204 End mill mill T1" in words(client.get("/register/shelf"))
    (tool,) = client.get("/api/v1/shelf").json()
    assert "Mount it" in words(client.get(f"/tools/{tool['life']['id']}"))
    page = client.post("/do/mount", data={"machine": "mill", "pocket": "2", "tool": "em-204"})
    assert "36 min of cutting" in words(page) and "that was in T2 goes to the shelf" in words(page)


def test_a_measurement_after_the_change_is_in_the_measured_column(shop, client):
    life = shop.tool().life.id
    shop.register.change("mill", "1", reason="scheduled")
    form = {"machine": "mill", "pocket": "1", "life_id": life, "wear_um": 280}
    page = client.post("/do/measure", data=form | {"back": f"/tools/{shop.tool().life.id}"})
    assert "scheduled 280 µm" in words(page)


def test_the_new_tools_page_leads_to_the_change_that_the_controller_has_just_reported(shop, client):
    old = shop.tool().life.id
    with shop.database.write(lock=REGISTER_LOCK) as connection:
        record_replacements(connection, "mill", [(datetime.now(UTC) - timedelta(minutes=13), "1")])
    assert f"/tools/{old}/change" in client.get(f"/tools/{shop.tool().life.id}/change").text
    assert "Confirm the change" in words(client.get(f"/tools/{old}/change"))
    client.post("/do/change", data={"machine": "mill", "pocket": "1", "expected_life": old, "reason": "worn"})
    assert "taken out already" in words(client.get(f"/tools/{old}/change"))


def test_two_types_of_the_plant_file_that_claim_one_pocket_are_named(sqlite_database):
    shop = Shop(sqlite_database, [END_MILL, {"name": "Tap", "pockets": ["T2"]}])
    with browsing(shop.plant, sqlite_database) as client:
        assert "End mill and Tap both claim T2" in words(client.get("/register"))
