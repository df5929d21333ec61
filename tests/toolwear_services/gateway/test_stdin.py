import io
import threading

import numpy as np
import pytest

from tests.support.gateway import CUTTING, START_S, windows
from toolwear.core.errors import ToolwearError
from toolwear.plant.machines import GatewaySettings, Machine
from toolwear.plant.sources import StdinSettings
from toolwear_services.gateway.capture import Capture
from toolwear_services.gateway.inputs import ControllerReport
from toolwear_services.gateway.sources.stdin import StdinSource

CHANNELS = [{"name": "x", "modality": "force", "scale": 0.5}, {"name": "y", "modality": "force"}]


def blocks(data, format="text"):
    settings = StdinSettings(kind="stdin", rate_hz=100, format=format, channels=CHANNELS)
    return list(StdinSource(settings, io.BytesIO(data)).blocks(threading.Event()))


def columns(found):
    return [np.concatenate([block.channels[index].samples for block in found]) for index in (0, 1)]


@pytest.mark.parametrize("format", ["int16", "int32", "float32", "float64"])
def test_interleaved_samples_keep_their_width_and_a_torn_frame_is_left_out(format):
    found = blocks(np.arange(121).astype(format).tobytes(), format)
    x, y = columns(found)
    assert (x.dtype, x.tolist(), y.tolist()) == (format, list(range(0, 120, 2)), list(range(1, 120, 2)))
    assert found[0].channels[0].scale == 0.5


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n-3,4e1\n",
        "\ufeffTrial 7\r\nx;y\r\n\r\n1,5;2;\r\n-3;40;\r\n",
        "  1.5   2\n-3\t40",
        '"1.5", "2"\n"-3", "40"\n',
        "Time,Y,X\r12:00:00,2,1.5\r12:00:01,40,-3\r",
        "1,5\t2\n-3\t40\n",
    ],
)
def test_text_as_programs_print_it(text):
    assert [each.tolist() for each in columns(blocks(text.encode()))] == [[1.5, -3], [2, 40]]


def test_a_garbled_line_is_a_gap():
    assert [block.gap for block in blocks(b"1,2\n3,\xff\n5,6\n")] == [False, True]


@pytest.mark.parametrize(
    "data", [b"1,2,3\n", b"0,1,2\n" * 500, bytes(10**6)], ids=["short", "long", "binary"]
)
def test_input_that_does_not_fit_the_channels_is_refused_with_the_cause(data):
    with pytest.raises(ToolwearError, match="2 numbers"):
        blocks(data)


class Pipe(io.BytesIO):
    """Samples that each hold the second in which they were taken. It is also the clock and the stop event."""

    def __init__(self, seconds, waiting_s):
        super().__init__(np.repeat(np.arange(100 * seconds) / 100 - waiting_s, 2).tobytes())
        self.now_s = 0.0

    def read(self, size):
        data = super().read(size)
        self.now_s = max([self.now_s + 0.001, *np.frombuffer(data)[-1:].tolist()])
        return data

    def wait(self, seconds):
        self.now_s += max(seconds, 0)

    def is_set(self):
        return False

    def blocks(self):
        settings = StdinSettings(kind="stdin", rate_hz=100, format="float64", channels=CHANNELS)
        return StdinSource(settings, self, lambda: self.now_s).blocks(self)


@pytest.mark.parametrize("waiting_s", [0, 12, 100])
def test_a_daq_that_started_first_gives_each_tool_its_own_samples(waiting_s):
    pipe, capture = Pipe(waiting_s + 40, waiting_s), Capture(Machine(name="mill"), GatewaySettings(), START_S)
    capture.report(ControllerReport(CUTTING, START_S))
    capture.report(ControllerReport({"tool": "6"}, START_S + 20))
    for block in pipe.blocks():
        capture.add(block, START_S + pipe.now_s)
    taken_s = {"5": [], "6": []}
    for window in windows(capture.close(START_S + 40)):
        taken_s[window.header.context.tool] += window.channels[0].samples.tolist()
    assert (max(taken_s["5"]), min(taken_s["6"])) == pytest.approx((20, 20), abs=0.1)


@pytest.mark.parametrize("seconds", [30, 1000])
def test_a_file_that_is_piped_in_plays_in_real_time(seconds):
    pipe = Pipe(seconds, waiting_s=seconds)
    times_s = [pipe.now_s for _ in pipe.blocks()]
    assert times_s[-1] - times_s[0] == pytest.approx(seconds, abs=3)
