"""Whatever the clocks of gateway and broker show, a planner sees what true clocks would give."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.support.messages import count, rows
from tests.support.shop import START, Feed, Shop, at
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.codec import encode
from toolwear.messages.records import ClockReport, GatewayHealth, Window
from toolwear.store.stream import latest_events
from toolwear_services.agents.processing import Processor

YEAR_2000_S = -27 * 365 * 86400


class Broker:
    def __init__(self, ahead_s=0.0):
        self.ahead_s = ahead_s

    def read(self):
        pass

    def now_s(self):
        return time.time() + self.ahead_s


def feed_with(ahead_s):
    feed = Feed()
    feed.builder = MessageBuilder(
        "mill", capture_id="c", time_mapping=TimeMapping(START.timestamp() + ahead_s)
    )
    feed.builder.health = GatewayHealth()
    return feed


def sent(messages, ahead_s, broker_ahead_s=0.0, reports=True, late_s=1.0):
    """Each as the broker hands it on, `late_s` after its true time."""
    envelopes = []
    for message in messages:
        dated_s = (message.header if isinstance(message, Window) else message).time.timestamp()
        appended_s, lead_s = dated_s - ahead_s + late_s + broker_ahead_s, ahead_s - broker_ahead_s
        report = ClockReport(lead_s, lead_s, appended_s) if reports else None
        envelopes.append(replace(encode(message), clock=report, appended_s=appended_s))
    return envelopes


def deliver(shop, envelopes, broker_ahead_s=0.0):
    """One by one, each to an agent that has just started."""
    for envelope in envelopes:
        Processor(shop.database, shop.live_models).deliver([envelope], (), Broker(broker_ahead_s))


def status(shop):
    return shop.read(latest_events)["mill"]


@pytest.mark.parametrize(
    ("ahead_s", "broker_ahead_s", "reports", "fault"),
    [
        (0, 0, True, ""),
        (300, 0, True, "gateway's computer is 5 minutes ahead"),
        (-7200, 0, True, "gateway's computer is 2 hours behind"),
        (YEAR_2000_S, 0, True, "years behind"),
        (0, -7200, True, "broker's computer is 2 hours behind"),
        (900, 900, True, "gateway's computer is 15 minutes ahead"),
        (0, 900, False, "broker's computer is 15 minutes ahead"),
        (900, 0, False, "gateway's computer is 15 minutes ahead"),
        (YEAR_2000_S, 0, False, "years behind"),
    ],
)
def test_cutting_goes_to_the_tool_that_did_it(sqlite_database, ahead_s, broker_ahead_s, reports, fault):
    shop, feed = Shop(sqlite_database), feed_with(ahead_s)
    messages = feed.event("heartbeat") + feed.cuts([100] * 5, windows=1)
    deliver(shop, sent(messages, ahead_s, broker_ahead_s, reports), broker_ahead_s)
    shop.cycle(now=at(9))
    shop.register.change("mill", "1", time=at(2.9))
    shop.cycle(now=at(9))
    assert shop.ages() == [3, 2]
    assert abs(status(shop).time - feed.time) < timedelta(seconds=3)
    assert fault in status(shop).health.clock and bool(fault) == bool(status(shop).health.clock)
    assert count(shop.database, "set_aside") == 0


def test_a_message_that_comes_twice_is_stored_once_though_it_was_measured_otherwise(database):
    shop, messages = Shop(database), feed_with(900).cuts([100] * 2)
    deliver(shop, sent(messages, 900))
    stored = rows(database, "SELECT time FROM windows ORDER BY time")
    deliver(shop, sent(messages, 840, late_s=3600))
    assert rows(database, "SELECT time FROM windows ORDER BY time") == stored


@pytest.mark.parametrize("reports", [True, False])
def test_a_backlog_keeps_its_times(sqlite_database, reports):
    shop, feed = Shop(sqlite_database), feed_with(0)
    envelopes = sent(feed.cuts([100] * 4, windows=1), 0, reports=reports)
    sent_s = at(600).timestamp()
    report = ClockReport(0, 0, sent_s) if reports else None
    deliver(shop, [replace(each, clock=report, appended_s=sent_s) for each in envelopes])
    assert status(shop).time == feed.time - timedelta(seconds=1)
    assert not status(shop).health.clock


@pytest.mark.parametrize("second", [56, 57, 58, 59])
def test_a_backlog_that_straddles_the_minutes_is_no_slow_clock(sqlite_database, second):
    shop, feed = Shop(sqlite_database), feed_with(second - START.second)
    envelopes = sent(feed.cuts([100] * 4, windows=1), 0, reports=False)
    deliver(shop, [replace(each, appended_s=at(600).timestamp()) for each in envelopes])
    assert not status(shop).health.clock


def test_a_slow_clock_of_an_old_gateway_is_found_by_its_steady_delay(sqlite_database):
    shop, feed = Shop(sqlite_database), feed_with(-7200)
    deliver(shop, sent(feed.cuts([100] * 3), -7200, reports=False))
    assert abs(status(shop).time - feed.time) < timedelta(seconds=3)
    assert "2 hours behind" in status(shop).health.clock


def test_drift_is_made_up_without_changing_the_order(sqlite_database):
    shop, feed = Shop(sqlite_database), feed_with(0)
    for ahead_s in (0, 4, 8, 8):
        deliver(shop, sent(feed.cut(windows=1), ahead_s))
    assert -0.3 < (status(shop).time - feed.time).total_seconds() + 1 < 0


def test_nothing_is_dated_in_the_future_whatever_a_gateway_reports(sqlite_database):
    shop, [event] = Shop(sqlite_database), Feed().event("state")
    late = msgspec.structs.replace(event, time=datetime.now(UTC) + timedelta(days=1))
    deliver(shop, sent([late], 0))
    assert status(shop).time < datetime.now(UTC) + timedelta(seconds=1)
