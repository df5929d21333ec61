import time

import pytest

from toolwear.messages.records import Envelope
from toolwear_services.gateway import clocks
from toolwear_services.gateway.spool import Spool

YEAR_2000_S = -27 * 365 * 86400
TRUE_TIME, TRUE_ORIGIN_S = time.time, clocks.ORIGIN_S


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a gateway's spool on a computer whose clock is that far ahead."""

    def started(ahead_s, boot):
        monkeypatch.setattr(time, "time", lambda: TRUE_TIME() + ahead_s)
        monkeypatch.setattr(clocks, "ORIGIN_S", TRUE_ORIGIN_S + ahead_s)
        monkeypatch.setattr(clocks, "boot", lambda: boot)
        return Spool(tmp_path, "mill", 10**6)

    return started


@pytest.mark.parametrize(
    ("then_s", "now_s", "reached_sink", "boot"),
    [
        (-7200, 0, True, "another"),
        (-7200, 0, False, "first"),
        (-7200, -7200, False, "another"),
        (900, 0, False, "another"),
        (YEAR_2000_S, 0, False, "another"),
        (0, YEAR_2000_S, False, "another"),
    ],
)
def test_what_an_earlier_run_left_is_dated_by_that_runs_clock(start, then_s, now_s, reached_sink, boot):
    with start(then_s, "first") as spool:
        spool.append([Envelope("events", "mill", b"old")])
        if reached_sink:
            spool.peek()
            spool.clock_report(TRUE_TIME())
    with start(now_s, boot) as spool:
        spool.append([Envelope("events", "mill", b"new")])
        for ahead_s in (then_s, now_s):
            assert len(spool.peek()) == 1
            report = spool.clock_report(TRUE_TIME())
            assert (report.dates_ahead_s, report.wall_ahead_s) == pytest.approx((ahead_s, now_s), abs=30)
            spool.acknowledge()


def test_a_spool_of_the_first_release_has_no_known_clock(start, tmp_path):
    with start(0, "first") as spool:
        spool.append([Envelope("events", "mill", b"old")])
    (tmp_path / "clocks.json").unlink()
    with start(0, "first") as spool:
        spool.peek()
        assert spool.clock_report(TRUE_TIME()).dates_ahead_s is None
