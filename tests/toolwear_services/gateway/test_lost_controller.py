"""What a planner sees after a gateway has started in mid-cut, or has lost its controller."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.gateway import CUTTING, START_S, CollectingSink, captured, events, noise, plant_of, running
from tests.support.mtconnect import Agent
from tests.support.shop import Shop
from tests.support.waiting import wait_until
from toolwear_services.gateway import clocks, machine_gateway

LOST = dict.fromkeys(CUTTING) | {"execution": "unknown"}
RUNNING = {"tool": 1, "execution": "ACTIVE", "program": "O1", "rpm": 8000, "feed": 20, "parts": 7}


def conditions(database, messages, now_s):
    shop = Shop(database)
    shop.cycle(messages, datetime.fromtimestamp(now_s + 180, UTC))
    return {view.life.pocket: view.condition for view in shop.tools()}


@pytest.mark.parametrize("sensors", [False, True])
def test_time_without_the_controller_is_unknown_and_goes_to_no_other_tool(sqlite_database, sensors):
    channels = [noise([(2, 5), (118, 100)], rate_hz=200.0)] if sensors else []
    messages = captured(channels, [(0, CUTTING), (30, LOST), (90, CUTTING)], until_s=120, tool="9")
    [(pocket, condition)] = conditions(sqlite_database, messages, START_S + 120).items()
    assert (pocket, "outage" in condition.flags) == ("5", True)
    assert (condition.cutting_min, condition.unknown_min) == pytest.approx((1, 1), abs=0.05)


def test_a_machine_that_stands_with_an_empty_spindle_has_no_outage(sqlite_database):
    reports = [(0, CUTTING), (5, {"tool": "0", "spindle_rpm": 0.0}), (90, CUTTING)]
    messages = captured(reports=reports, until_s=95)
    assert conditions(sqlite_database, messages, START_S + 95)["5"].unknown_min == 0


@pytest.mark.parametrize("mishap", [None, "overrun", "restart"])
def test_a_cut_link_is_made_up_from_the_agents_buffer_or_shown(
    sqlite_database, tmp_path, monkeypatch, mishap
):
    sink, real_s, skipped_s = CollectingSink(), clocks.now_s, [-200.0]
    monkeypatch.setattr(clocks, "now_s", lambda: real_s() + skipped_s[0])
    monkeypatch.setattr(machine_gateway, "_CLOCK_STEP_S", 1e3)
    monkeypatch.setattr(machine_gateway, "_REPORT_DELAY_S", 0.1)

    def sights():
        states = (each for each in events(sink.messages, "state") if each.capture_id == live)
        return list({each.watch: each.sight for each in states}.values())

    with Agent(buffer_size=50, clock_ahead_s=-200) as agent:
        agent.observe(RUNNING)
        controller = {"kind": "mtconnect", "url": agent.url, "poll_s": 0.01}
        with running(plant_of(tmp_path, {"name": "mill", "controller": controller}, heartbeat_s=10), sink):
            live = wait_until(lambda: sink.messages)[0].capture_id
            wait_until(lambda: "tool" in sights())
            agent.answers = dict.fromkeys(("probe", "current", "sample"), "No route")
            wait_until(lambda: sights()[-2:] == ["tool", "blind"])
            lost_s = time.time() - 200
            if mishap == "restart":
                agent.restart()
            for feed in range(60 if mishap == "overrun" else 0):
                agent.observe({"feed": feed})
            agent.observe({"tool": 2}, lost_s + 60)
            agent.observe(RUNNING | {"parts": 8}, lost_s + 150)
            skipped_s[0], agent.clock_ahead_s, agent.answers = -20.0, -20.0, {}
            wait_until(lambda: sights()[-3:] == ["tool", "blind", "tool"])
    seen = conditions(sqlite_database, sink.messages, time.time())
    if mishap:
        assert seen["1"].unknown_min >= 3 and "outage" in seen["1"].flags
    else:
        assert (seen["1"].unknown_min, seen["2"].cutting_min) == pytest.approx((0, 1.5), abs=0.01)
        assert seen["1"].cutting_min >= 1.5
    assert sink.messages[0].context.tool == "1"
