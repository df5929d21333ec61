"""The most urgent thing is never hidden, and the pages agree."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.console import browsing, busy_shop, replan, words
from tests.support.shop import END_MILL, Shop, at
from toolwear.store.alerts import list_alerts


def tools_on(page):
    return [int(life_id) for life_id in re.findall(r'class="name" href="/tools/(\d+)"', page.text)]


def in_hours(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_a_postponed_worn_tool_still_leads_its_machine(database):
    shop = busy_shop(database)
    shop.register.measure("mill", "2", wear_um=320, confirmed=True)
    worn = shop.tool("2").life.id
    shop.register.override(worn, "postpone", in_hours(5))
    replan(shop)
    with browsing(shop.plant, shop.database) as client:
        mill = client.get("/api/v1/fleet").json()[0]
        states = [tool["state"] for tool in client.get("/api/v1/tools").json()]
        assert (mill["state"], mill["tally"]["due_now"]) == ("worn", 1 + states.count("now"))
        assert tools_on(client.get("/"))[0] == tools_on(client.get("/machines/mill"))[0] == worn


def test_with_tied_times_every_page_leads_with_the_same_tool(sqlite_database):
    shop = busy_shop(sqlite_database)
    shop.register.describe("mill", "1", age_min=36)
    shop.register.describe("mill", "2", age_min=42)
    time = in_hours(0.5)
    for pocket in "12":
        shop.register.override(shop.tool(pocket).life.id, "pin", time)
    replan(shop)
    with browsing(shop.plant, shop.database) as client:
        leading = {tools_on(client.get(page))[0] for page in ("/", "/machines/mill", "/changes")}
    assert len(leading) == 1


@pytest.fixture
def long_day(sqlite_database):
    """T1 lasts less than an hour, a few are in stock, and the night begins in five hours."""
    start, end = f"{in_hours(-2):%H:00}", f"{in_hours(5):%H:00}"
    calendar = {"shifts": [{"start": start, "end": end}], "unattended": [{"start": end, "end": start}]}
    shop = busy_shop(
        sqlite_database, types=[END_MILL | {"stock": 4}], calendar=calendar, schedule={"horizon_h": 6}
    )
    with browsing(shop.plant, shop.database) as client:
        yield client


def test_every_list_counts_the_later_changes_and_those_without_stock(long_day):
    changes = [change["entry"] for change in long_day.get("/api/v1/schedule").json()["changes"]]
    (pick,) = long_day.get("/api/v1/pick-list").json()["picks"]
    rows = rows_of(long_day.get("/api/v1/schedule.csv"))
    assert pick["needed"] == len(rows) == len(changes) > 5
    assert sum(not change["lacks"] for change in changes) == pick["in_stock"]
    assert len({(row["pocket"], row["change_by"]) for row in rows}) == len(rows)
    assert all(bool(row["remaining_min"]) == (row["earlier_changes"] == "0") for row in rows)
    page = words(long_day.get("/changes"))
    assert "Change 2 of T1" in page and "No stock" in page
    assert long_day.get("/api/v1/fleet").json()[0]["tally"]["tools"] == 2


def test_night_names_what_it_counts_on_and_every_machine(long_day):
    mill, without_tools = long_day.get("/api/v1/nights").json()
    assert mill["changes_before"] and mill["changes_lacking"]
    assert (without_tools["machine"], without_tools["probability"]) == ("mill-2", None)
    page = words(long_day.get("/night"))
    assert "No tool is known yet" in page and "Not counted, for lack of stock" in page


def test_due_within_holds_for_the_csv_and_never_promises_more_than_was_planned(long_day):
    page = long_day.get("/changes", params={"hours": 1})
    link = re.search(r'href="([^"]*schedule.csv[^"]*)"', page.text)[1].replace("&amp;", "&")
    assert "due within 1 h" in words(page)
    assert len(rows_of(long_day.get(link))) == len(tools_on(page)) < len(tools_on(long_day.get("/changes")))
    for address in ("/changes", "/pick-list"):
        beyond = words(long_day.get(address, params={"hours": 48}))
        assert "where the schedule ends" in beyond and "within 48" not in beyond


@pytest.mark.parametrize("minutes", [0, 2, 36])
def test_a_worn_alert_closes_when_its_measurement_is_undone(sqlite_database, minutes):
    shop = Shop(sqlite_database)
    shop.register.mount("mill", "1", age_min=0, time=at(-1))
    shop.cycle(shop.feed.cuts([100] * minutes, windows=0))

    def kinds():
        shop.cycle()
        return [alert.kind for alert in shop.read(list_alerts, shop.feed.time) if alert.tool]

    before = kinds()
    entry = shop.register.measure("mill", "1", wear_um=320)
    assert kinds() == ["worn"]
    shop.register.undo(entry.id)
    assert kinds() == before
