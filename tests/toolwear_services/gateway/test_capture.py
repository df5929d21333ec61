import itertools

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.gateway import (
    CUTTING,
    START_S,
    captured,
    cutting_s,
    events,
    microphone,
    noise,
    spans,
    windows,
)
from toolwear.signals.channels import Channel
from toolwear_services.gateway.capture import MachineProfile
from toolwear_services.gateway.inputs import ControllerReport
from toolwear_services.gateway.timeline import tool_identifier

STILL, FEED = {"feed_mm_min": 0.0}, {"feed_mm_min": 600.0}


def operations(messages):
    return [name for name, _ in itertools.groupby(e.context.operation for e in events(messages, "stretch"))]


def test_no_window_straddles_a_tool_change():
    messages = captured([microphone([(30, 100)])], [(0, CUTTING), (14.3, {"tool": "6"})])
    assert spans(messages) == [(0, 10), (10, 4.3), (14.3, 10), (24.3, 5.7)]
    assert [each.header.context.tool for each in windows(messages)] == ["5", "5", "6", "6"]
    assert [each.header.stretch for each in windows(messages)] == [0, 0, 1, 1]
    assert [each.tool_clock_s for each in events(messages, "stretch")] == pytest.approx([14.3, 15.7])


def test_channels_of_different_rates_share_each_window():
    def clock(name, rate_hz, kind="waveform"):
        return Channel(name, "current", rate_hz, np.arange(9 * rate_hz, dtype=np.float32) / rate_hz, kind)

    channels = [clock("fast", 5000), clock("slow", 250), clock("held", 10, "level")]
    found = windows(captured(channels, [(0, STILL), (2.3, CUTTING), (7.3, STILL)]))
    assert len(found) == 5
    for window in found:
        start_s = window.header.time.timestamp() - START_S
        assert [len(each.samples) for each in window.channels] == [5000, 250, 10]
        assert [each.samples[0] for each in window.channels] == pytest.approx([start_s] * 3, abs=1e-3)
        assert window.header.first_sample == round(5000 * start_s)
        assert not window.header.flags


def test_a_brief_retract_is_bridged_and_a_long_one_is_not():
    reports = [(0, CUTTING), (3, STILL), (3.8, FEED), (8, STILL), (11, FEED), (13, STILL)]
    messages = captured([microphone([(16, 100)])], reports)
    assert spans(messages) == [(0, 8), (11, 2)]
    assert [each.header.cutting_share for each in windows(messages)] == pytest.approx([0.9, 1])
    assert cutting_s(messages) == pytest.approx(9.2)


def test_an_idle_machine_sends_heartbeats_and_no_samples():
    messages = captured([microphone([(35, 100)])], [(0, CUTTING | {"execution": "stopped"})])
    assert not windows(messages)
    assert [round(e.time.timestamp() - START_S) for e in events(messages, "heartbeat")] == [0, 10, 20, 30, 35]


def test_a_segment_ends_at_its_limit_and_after_a_long_pause():
    reports = [(0, CUTTING), (45, STILL), (70, FEED), (73, STILL)]
    segments = events(captured(reports=reports, until_s=80, segment_s=20), "stretch")
    assert [e.cutting_clock_s - e.stretch_clock_s for e in segments] == pytest.approx([20, 20, 5, 3])


@pytest.mark.parametrize("blank", ["", " ", "0", "0.000000", "UNAVAILABLE", None])
def test_a_blanked_tool_is_neither_a_change_nor_a_replacement(blank):
    reports = [
        (0, CUTTING),
        (3, ControllerReport({"tool": blank}, replaced=blank)),
        (3.8, {"tool": "5.000000"}),
    ]
    messages = captured(reports=reports, until_s=8)
    assert not events(messages, "replacement")
    assert [each.context.tool for each in events(messages, "stretch") + events(messages, "state")] == [
        "5",
        "5",
    ]


def test_cutting_is_not_charged_to_a_tool_that_the_controller_no_longer_names():
    messages = captured(reports=[(0, CUTTING), (3, {"tool": None})], until_s=9)
    assert [(e.context.tool, round(e.tool_clock_s)) for e in events(messages, "stretch")] == [
        ("5", 5),
        ("", 4),
    ]


@pytest.mark.parametrize(("raw", "tool"), [("015", "15"), ("100", "100"), ("1.2", "1.2"), (" T05 ", "T05")])
def test_tool_identifiers(raw, tool):
    assert tool_identifier(raw) == tool


def test_a_replacement_ends_the_segment_of_that_tool_alone():
    reports = [(0, CUTTING), (2, ControllerReport(replaced="9")), (4, ControllerReport(replaced="5"))]
    messages = captured(reports=reports, until_s=6)
    sent = [(each.kind, each.context.tool) for each in messages if each.kind in ("replacement", "stretch")]
    assert sent == [("replacement", "9"), ("stretch", "5"), ("replacement", "5"), ("stretch", "5")]
    assert {each.context.tool for each in events(messages, "state")} == {"5"}


def test_the_plant_file_names_the_tool_and_what_no_controller_reports():
    machine = {"tool": 7, "conditions": {"teeth": 2, "depth_mm": 1.5}, "tool_conditions": {"7": {"teeth": 4}}}
    [window, *_] = windows(captured([noise([(3, 100)])], [(0, CUTTING | {"tool": None})], **machine))
    conditions = window.header.context.conditions
    assert (window.header.context.tool, conditions.teeth, conditions.depth_mm) == ("7", 4, 1.5)
    assert (conditions.spindle_rpm, conditions.feed_mm_rev) == pytest.approx((3000, 0.2))


def test_odd_controller_values_get_no_message_refused():
    odd = {"spindle_rpm": -175.0, "program": "\0" + "x" * 999, "part_count": 2**70, "depth_mm": float("nan")}
    [segment] = events(captured(reports=[(0, CUTTING | odd)], until_s=2), "stretch")
    assert (segment.context.conditions.spindle_rpm, segment.part_count) == (175, None)


def program(feed_share=1.0, rpm=3040.0):
    """Roughing whose feed dips at every corner, a slow finish, then the same feed at twice the speed."""
    corners = [(t / 2, {"feed_mm_min": feed_share * (800, 2500, 2400, 2500)[t % 4]}) for t in range(1, 60)]
    finish = [(30, {"feed_mm_min": 780 * feed_share}), (55, {"spindle_rpm": 2 * rpm})]
    return [(0, CUTTING | {"spindle_rpm": rpm}), *corners, *finish]


def test_operations_are_told_apart_by_speed_and_usual_feed():
    assert operations(captured(reports=program(), until_s=70)) == ["S3000 F2400", "S3000 F780", "S6100 F780"]


def test_operations_keep_their_names_after_a_restart_and_under_a_feed_override():
    profile = MachineProfile()
    first = operations(captured(reports=program(), until_s=70, profile=profile))
    reloaded = msgspec.json.decode(msgspec.json.encode(profile), type=MachineProfile)
    assert operations(captured(reports=program(1.15, 3060), until_s=70, profile=reloaded)) == first
    assert operations(captured(reports=program(1.15, 3060), until_s=70)) != first


def test_an_operation_that_the_controller_names_is_kept():
    assert operations(captured(reports=[(0, {"operation": "rough"}), *program()], until_s=70)) == ["rough"]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(1, 60), st.sampled_from("123"), st.booleans()), min_size=1, max_size=10)
)
def test_every_cut_is_counted_once_for_its_own_tool(moves):
    reports, truth_s, tick = [], dict.fromkeys("123", 0.0), 0
    for ticks, tool, cuts in moves:
        reports.append((tick / 10, CUTTING | {"tool": tool, "feed_mm_min": 600.0 * cuts}))
        truth_s[tool] += cuts * ticks / 10
        tick += ticks
    messages = captured([microphone([(tick / 10, 100)])], reports, segment_s=5)
    segments = {each.stretch: each for each in events(messages, "stretch")}
    for tool, seconds in truth_s.items():
        assert cutting_s(e for e in segments.values() if e.context.tool == tool) == pytest.approx(seconds)
    for header in (each.header for each in windows(messages)):
        segment = segments[header.stretch]
        assert header.context.tool == segment.context.tool
        assert segment.stretch_time <= header.time
        assert header.time.timestamp() + header.duration_s <= segment.time.timestamp() + 1e-3
