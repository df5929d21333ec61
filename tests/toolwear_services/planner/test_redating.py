"""A plant whose one clock was fast and has been put right, or shows the year 2000."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.console import browsing, words
from tests.support.messages import count
from tests.support.shop import START, Feed, Shop
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.codec import encode
from toolwear.messages.records import ClockReport, GatewayHealth, Window
from toolwear.store import plant_time
from toolwear.store.alerts import list_alerts
from toolwear.store.stream import latest_events
from toolwear_services.agents import dating
from toolwear_services.agents.processing import Processor
from toolwear_services.planner.redating import redate_the_future


def feed_from(time, capture_id):
    feed = Feed()
    feed.builder = MessageBuilder("mill", capture_id=capture_id, time_mapping=TimeMapping(time.timestamp()))
    return feed


def with_peaks(messages):
    for message in messages:
        if isinstance(message, Window):
            message.features.values["force.peak"] = message.features.values["force.rms"]
    return messages


@pytest.mark.parametrize("ahead", [timedelta(minutes=15), timedelta(days=400)])
def test_a_fast_clock_that_is_put_right_leaves_no_future(database, ahead):
    shop, fast = Shop(database), feed_from(datetime.now(UTC) + ahead, "fast")
    shop.cycle(fast.cuts([100] * 3))
    shop.register.change("mill", "1")
    shop.cycle(fast.cuts([100] * 2))
    shop.send(fast.cut()[:-1])  # still open
    shop.register.change("mill", "1")  # before the planner service has noticed
    redate_the_future(shop.plant, database)
    shop.planner.cycle()
    assert shop.ages() == [3, 3, 0]
    assert shop.read(latest_events)["mill"].time < datetime.now(UTC)

    true = feed_from(datetime.now(UTC), "true")
    shop.cycle(
        with_peaks(true.cuts([100] * 4 + [10] * 2, minutes=0.1)), now=datetime.now(UTC) + timedelta(minutes=1)
    )
    assert shop.ages() == [3, 3, 0.6]
    assert [alert.kind for alert in shop.read(list_alerts, datetime.now(UTC))] == ["breakage"]


def set_clock(monkeypatch, shown):
    class Wrong(datetime):
        @classmethod
        def now(cls, zone):
            return shown

    monkeypatch.setattr(plant_time, "datetime", Wrong)
    monkeypatch.setattr("toolwear.store.ingest.datetime", Wrong)
    monkeypatch.setattr(dating.time, "time", shown.timestamp)


def test_in_the_year_2000_time_runs_on_from_the_newest_record(sqlite_database, monkeypatch):
    shop, shown = Shop(sqlite_database), datetime(2000, 1, 1, tzinfo=UTC)
    shop.cycle(shop.feed.cuts([100] * 2))
    feed, processor = feed_from(shown, "2000"), Processor(sqlite_database, shop.live_models)
    feed.builder.health = GatewayHealth()

    def run(messages):
        for message in messages:
            set_clock(monkeypatch, (message.header if isinstance(message, Window) else message).time)
            processor.deliver([replace(encode(message), clock=ClockReport(0, 0, 0))])
        redate_the_future(shop.plant, sqlite_database)
        shop.planner.cycle()

    run(feed.cuts([100] * 3))
    shop.register.change("mill", "1")
    run(feed.cuts([100] * 2))
    assert shop.ages() == [5, 2]
    assert "years behind" in shop.read(latest_events)["mill"].health.clock
    assert count(sqlite_database, "set_aside") == 0
    with browsing(shop.plant, sqlite_database) as console:
        page = words(console.get("/machines/mill"))
    assert "Last reported just now" in page and "years behind" in page


def test_a_long_history_is_not_moved_for_a_clock_that_has_lost_a_year(sqlite_database, monkeypatch):
    shop = Shop(sqlite_database)
    shop.cycle(feed_from(START - timedelta(days=60), "early").cut() + shop.feed.cut())
    started_at = shop.tool().life.started_at
    set_clock(monkeypatch, START - timedelta(days=200))
    redate_the_future(shop.plant, sqlite_database)
    assert shop.tool().life.started_at == started_at
    assert shop.read(plant_time.read_plant_time).now > START
