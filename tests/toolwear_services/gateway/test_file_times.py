"""A recording waits in its folder while the computer's clock is set."""

import os
import time

import pytest
import soundfile

from tests.support.gateway import CollectingSink, events, microphone, plant_of, running
from tests.support.waiting import wait_until
from toolwear_services.gateway import clocks

YEAR_2000_S = -27 * 365 * 86400
TRUE_TIME, TRUE_ORIGIN_S = time.time, clocks.ORIGIN_S


@pytest.mark.parametrize(
    ("before_s", "after_s", "boot", "late_s"),
    [
        (900, 0, "first", 0),
        (-7200, 0, "first", 0),
        (YEAR_2000_S, 0, "first", 0),
        (0, 300, "first", 0),
        (YEAR_2000_S, 0, "another", 50),
    ],
)
def test_it_keeps_its_true_time_or_ends_now(tmp_path, monkeypatch, before_s, after_s, boot, late_s):
    source = {"kind": "folder", "path": "in", "settle_s": 0.1}
    source["channels"] = [{"name": "microphone", "modality": "sound"}]
    (tmp_path / "in").mkdir()
    plant = plant_of(tmp_path, {"name": "mill", "tool": "T1", "sources": [source]})

    def record(name, age_s):
        soundfile.write(tmp_path / "in" / name, microphone([(2, 900)]).samples, 2000)
        os.utime(tmp_path / "in" / name, (TRUE_TIME() - age_s + before_s,) * 2)
        return TRUE_TIME() - age_s

    def end_found_s(ahead_s, boot):
        monkeypatch.setattr(clocks, "boot", lambda: boot)
        monkeypatch.setattr(time, "time", lambda: TRUE_TIME() + ahead_s)
        monkeypatch.setattr(clocks, "ORIGIN_S", TRUE_ORIGIN_S + ahead_s)
        with running(plant, sink := CollectingSink()):
            wait_until(lambda: events(sink.messages, "stretch"))
        return events(sink.messages, "stretch")[-1].time.timestamp() - ahead_s

    assert record("a.wav", 100) == pytest.approx(end_found_s(before_s, "first"), abs=1)
    true_s = record("b.wav", 50)
    assert end_found_s(after_s, boot) == pytest.approx(true_s + late_s, abs=30 if late_s else 1)
