import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from toolwear.messages.codec import decode, encode
from toolwear.messages.records import Window
from toolwear.simulation.load import load_windows
from toolwear.simulation.machine import SimulatedMachine, simulated_fleet
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear.simulation.wear import WEAR_LIMIT_UM

START = datetime(2025, 3, 3, 6, tzinfo=UTC)
DAY_S = 86_400


def activities_of(machine, duration_s):
    return list(itertools.takewhile(lambda activity: activity.start_s < duration_s, machine.visits()))


def test_programs_are_timed_like_a_real_shops():
    in_spindle_s, passes_s, changes = [], [], 0
    for machine in simulated_fleet(12):
        assert 9 <= len(machine.pockets) <= 14
        for _, steps in itertools.groupby(machine.programs[0].steps, lambda step: step.pocket):
            paths = [step.toolpath for step in steps]
            in_spindle_s.append(sum(path.duration_s for path in paths))
            for path in paths:
                passes_s += np.diff(np.unique(path.clock_s[1:][path.feed_shares == 0])).tolist()
                changes += np.count_nonzero(path.feed_shares)
    assert 130 < np.median(in_spindle_s) < 230
    assert 0.68 < np.mean(np.array(passes_s) < 10) < 0.82
    assert 85 < changes / (sum(passes_s) / 60) < 115


def test_the_timeline_has_no_gaps_and_is_the_same_each_time():
    first, second = (activities_of(SimulatedMachine(2, seed=5), DAY_S) for _ in range(2))
    assert all(earlier.end_s == later.start_s for earlier, later in itertools.pairwise(first))
    assert [(one.start_s, one.tool.wear_um) for one in first] == [
        (one.start_s, one.tool.wear_um) for one in second
    ]
    assert len({activity.context.program for activity in first}) == 2


def test_only_a_replacement_resets_a_tool():
    last, replaced = {}, 0
    for activity in activities_of(SimulatedMachine(2), DAY_S):
        before = last.get(activity.step.pocket, activity.tool)
        if activity.replaced:
            replaced += 1
            assert (activity.tool.wear_um, activity.tool.cutting_min) == (0, 0)
            assert activity.tool.serial != before.serial
        else:
            assert activity.tool == before
        last[activity.step.pocket] = activity.tool_at(activity.end_s)
    assert replaced > 5


def test_tools_break_and_overrun_unless_the_fleet_is_healthy():
    def ends(healthy):
        return [
            one.tool_at(one.end_s) for one in activities_of(SimulatedMachine(2, healthy=healthy), 6 * DAY_S)
        ]

    usual, healthy = ends(False), ends(True)
    assert any(tool.broken for tool in usual) and any(tool.wear_um > WEAR_LIMIT_UM for tool in usual)
    assert not any(tool.broken or tool.wear_um > 0.8 * WEAR_LIMIT_UM for tool in healthy)


def test_the_cutting_clocks_are_exact_however_few_windows_are_sent():
    machine, duration_s = SimulatedMachine(3, fresh=True), 5432.1
    events = list(machine_messages(machine, START, duration_s, Sampling(None, None)))
    cutting_s = Counter()
    for event in events:
        if event.kind == "stretch":
            assert 0 < event.cutting_clock_s - event.stretch_clock_s <= 60
            cutting_s[event.context.tool] += event.cutting_clock_s - event.stretch_clock_s
    truth_s = {pocket: tool.cutting_min * 60 for pocket, tool in machine.tools_at(duration_s).items()}
    assert cutting_s == pytest.approx(truth_s)
    assert events[-1].time == START + timedelta(seconds=duration_s)


def test_windows_are_valid_messages_inside_their_segment():
    messages = [decode(encode(m).payload) for m in machine_messages(SimulatedMachine(), START, 1200)]
    segments = {m.stretch: m for m in messages if not isinstance(m, Window) and m.kind == "stretch"}
    headers = [message.header for message in messages if isinstance(message, Window)]
    assert {header.stream for header in headers} == {"sound", "sensors"}
    for header in headers:
        segment = segments[header.stretch]
        assert header.simulated and header.context.tool == segment.context.tool
        assert segment.stretch_time <= header.time <= segment.time - timedelta(seconds=header.duration_s)


def test_load_windows_hold_a_microphone_and_seven_fast_channels():
    sound, *sensors = load_windows(1)
    assert [(len(c.samples), c.samples.dtype) for c in sound.channels] == [(480_000, np.int16)]
    assert len(sensors) == 10
    assert [(len(c.samples), c.samples.dtype) for c in sensors[0].channels] == [(50_000, np.int16)] * 7
    assert len({window.channels[0].samples.tobytes() for window in sensors}) == 10
