import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.alerts import NOW, minutes, review, web_hook, worn
from tests.support.waiting import wait_until
from toolwear.core.errors import ToolwearError
from toolwear.plant.file import Plant
from toolwear.shop.alerts.delivery import deliver, read_addresses, run_delivery
from toolwear.store.alerts import answer_alert, claim_deliveries, list_alerts

PLANT = Plant(name="Shop")


@pytest.fixture
def hook(monkeypatch):
    with web_hook() as hook:
        monkeypatch.setenv("TOOLWEAR_ALERT_URLS", hook.url)
        yield hook


def send(database, now=NOW):
    """Starts afresh each time, as after a restart."""
    for address in read_addresses():
        deliver(PLANT, database, address, now)


def test_an_alert_is_sent_once_whoever_and_however_many_try(database, hook):
    review(database, worn(basis="Wear 330 of 300 um"))
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: send(database), range(3)))
    send(database, minutes(10))
    (message,) = hook.received
    assert message["title"] == "Shop: Worn on mill"
    assert (
        message["message"]
        == "mill, Mon 09:00: T1 has reached its wear limit. Change it. Wear 330 of 300 um. (alert 1)"
    )


def test_alerts_that_fire_together_are_one_message(sqlite_database, hook):
    review(sqlite_database, worn(), worn(key="2", label="T2"))
    send(sqlite_database)
    assert [(m["title"], m["message"].count("\n")) for m in hook.received] == [("Shop: 2 alerts", 1)]


def test_a_failing_address_is_tried_again_and_the_others_are_not(database, hook, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    review(database, worn())
    with web_hook() as failing:
        monkeypatch.setenv("TOOLWEAR_ALERT_URLS", f"{failing.url}\n{hook.url}")
        failing.status = 503
        send(database)
        send(database, minutes(0.1))
        assert (failing.calls, len(hook.received)) == (1, 1)
        failing.status = 200
        send(database, minutes(1))
        assert len(failing.received) == len(hook.received) == 1
    assert "did not reach json:" in caplog.text
    assert "s3cret" not in caplog.text


def test_an_alert_is_sent_again_after_its_sender_crashed(sqlite_database, hook):
    review(sqlite_database, worn())
    with sqlite_database.write() as connection:
        assert claim_deliveries(
            connection, read_addresses()[0].name, NOW, since=NOW, lease=timedelta(minutes=2), limit=9
        )
    send(sqlite_database, minutes(1))
    assert hook.received == []
    send(sqlite_database, minutes(2))
    assert len(hook.received) == 1


def test_nothing_old_or_answered_is_sent(sqlite_database, hook):
    review(sqlite_database, worn(), worn(minutes(-300), key="2"))
    send(sqlite_database, minutes(24 * 60))
    with sqlite_database.write() as connection:
        (fresh,) = [a for a in list_alerts(connection, NOW) if a.tool == "1"]
        answer_alert(connection, fresh.id, "acknowledge", "ann", NOW)
    send(sqlite_database)
    assert hook.calls == 0


@pytest.mark.parametrize(("form", "markup"), [("html", "<b>"), ("markdown", "[a](b)"), ("text", "@everyone")])
def test_users_text_stays_text(sqlite_database, hook, monkeypatch, form, markup):
    monkeypatch.setenv("TOOLWEAR_ALERT_URLS", f"{hook.url}?format={form}")
    review(sqlite_database, worn(label="<b>[a](b) @everyone", machine="mill\r\nBcc: x"))
    send(sqlite_database)
    (message,) = hook.received
    assert "everyone" in message["message"] and markup not in message["message"]
    assert "\n" not in message["title"]


def test_a_wrong_address_is_refused_without_showing_it(monkeypatch, caplog):
    monkeypatch.setenv("TOOLWEAR_ALERT_URLS", "jsno://ann:s3cret@127.0.0.1")
    with pytest.raises(ToolwearError, match="Address 1") as raised:
        read_addresses()
    assert "s3cret" not in str(raised.value) + caplog.text


def test_the_delivery_thread_sends_and_stops(sqlite_database, hook):
    now, stop = datetime.now(UTC), threading.Event()
    review(sqlite_database, worn(now), now=now)
    thread = threading.Thread(target=run_delivery, args=(PLANT, sqlite_database, stop))
    thread.start()
    try:
        wait_until(lambda: hook.received)
    finally:
        stop.set()
        thread.join()
