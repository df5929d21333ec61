import threading
import time

import pytest

from tests.support.gateway import (
    CUTTING,
    CollectingSink,
    cutting_s,
    events,
    noise,
    plant_of,
    running,
    windows,
)
from tests.support.waiting import wait_until
from toolwear.core.errors import ToolwearError
from toolwear_services.gateway.inputs import Block, Connections, ControllerReport
from toolwear_services.gateway.service import run_gateway

MILL = {"name": "mill"}


@pytest.fixture(autouse=True)
def windows_at_once(monkeypatch):
    monkeypatch.setattr("toolwear.signals.windows.LOOKAHEAD_S", 0.0)


class Sensor:
    def __init__(self, name, working=True, skew_s=0.0):
        self.name, self.working, self.skew_s = name, working, skew_s

    def blocks(self, stop):
        time_s = time.time()
        while not stop.wait(time_s + 0.2 - time.time()):
            if not self.working:
                raise ToolwearError("The cable is out.")
            yield Block((noise([(0.2, 100)], self.name),), time_s + self.skew_s)
            time_s += 0.2


class Cutting:
    def reports(self, stop):
        yield ControllerReport(CUTTING)
        stop.wait()


def channel_names(sink):
    return {channel.name for window in windows(sink.messages) for channel in window.channels}


def test_a_failing_source_stops_no_other_and_comes_back(tmp_path):
    sink, flaky = CollectingSink(), Sensor("b", working=False)
    connections = {"mill": Connections({"steady": Sensor("a", skew_s=-3600), "flaky": flaky}, Cutting())}
    with running(plant_of(tmp_path, MILL), sink, connections=connections):
        wait_until(lambda: channel_names(sink) == {"a"})
        assert sink.health() == {"steady": "ok", "flaky": "The cable is out.", "controller": "ok"}
        flaky.working = True
        wait_until(lambda: channel_names(sink) == {"a", "b"} and sink.health()["flaky"] == "ok")
    [segment] = events(sink.messages, "stretch")
    assert segment.context.tool == "5"
    assert cutting_s([segment]) >= len(windows(sink.messages)) - 1 > 0


def test_what_could_not_be_delivered_is_sent_by_the_next_run(tmp_path, monkeypatch):
    monkeypatch.setattr("toolwear_services.gateway.service._LAST_DELIVERY_S", 0.1)
    plant, sink = plant_of(tmp_path, MILL), CollectingSink(available=False)
    with running(plant, sink, connections={"mill": Connections({"a": Sensor("a")}, Cutting())}):
        wait_until(lambda: sum(path.stat().st_size for path in tmp_path.rglob("*.spool")) > 5000)
    sink.available = True
    run_gateway(plant, sink, threading.Event(), ["mill"])
    assert windows(sink.messages)
    assert cutting_s(sink.messages) > 1


def test_a_sink_that_breaks_ends_the_gateway_with_its_error(tmp_path):
    class Broken:
        def deliver(self, envelopes):
            raise RuntimeError("broken")

    with pytest.raises(RuntimeError, match="broken"):
        run_gateway(
            plant_of(tmp_path, MILL), Broken(), threading.Event(), (), {"mill": Connections({}, Cutting())}
        )


def test_setting_the_computers_clock_moves_no_time_and_is_reported(tmp_path, monkeypatch):
    class Reporting(CollectingSink):
        def deliver(self, envelopes):
            super().deliver(envelopes)
            self.report = envelopes[-1].clock

    sink, real_time = Reporting(), time.time
    connections = {"mill": Connections({}, Cutting())}
    with running(plant_of(tmp_path, MILL), sink, connections=connections, sink_now_s=real_time):
        wait_until(lambda: any(each.cutting_clock_s for each in sink.messages))
        monkeypatch.setattr(time, "time", lambda: real_time() + 3600)
        wait_until(lambda: sink.report.wall_ahead_s > 3000)
    assert len({each.capture_id for each in sink.messages}) == 1
    assert 0 < cutting_s(sink.messages) < 600
    assert sink.messages[-1].time.timestamp() - sink.report.dates_ahead_s == pytest.approx(
        real_time(), abs=600
    )


def test_standard_input_feeds_one_source_only(tmp_path):
    source = {
        "kind": "stdin",
        "rate_hz": 100,
        "format": "text",
        "channels": [{"name": "x", "modality": "force"}],
    }
    plant = plant_of(tmp_path, {"name": "a", "sources": [source]}, {"name": "b", "sources": [source]})
    with pytest.raises(ToolwearError, match="--machine"):
        run_gateway(plant, CollectingSink(), threading.Event())
