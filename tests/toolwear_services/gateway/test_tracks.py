import numpy as np
import pytest

from toolwear.core.vocabulary import DRIFT, GAP
from toolwear.signals.channels import Channel
from toolwear_services.gateway.clocks import Skew
from toolwear_services.gateway.tracks import track_for

RATE_HZ = 1000.0


def recorded(seconds, true_rate_hz=RATE_HZ, delay=lambda end_s: 0.0, lost=lambda end_s: False):
    """Each sample holds the time at which it was taken. The track sees only when its block arrived."""
    track = track_for(Channel("x", "force", RATE_HZ, np.zeros(0)))
    for block in (np.arange(round(seconds * true_rate_hz) // 100 * 100) / true_rate_hz).reshape(-1, 100):
        if not lost(block[-1]):
            arrived_s = block[-1] + delay(block[-1])
            track.add(block, arrived_s - 99 / RATE_HZ, arrived_s, stamped=False)
    return track


def error_s(track, start_s):
    return abs(track.between(start_s, start_s + 1).channel.samples[0] - start_s)


def test_jitter_neither_shifts_nor_flags_a_window():
    random = np.random.default_rng(0)
    track = recorded(30, delay=lambda _: random.exponential(0.04))
    assert max(error_s(track, start_s) for start_s in range(1, 28)) < 0.02
    assert not any(track.between(start_s, start_s + 1).flags for start_s in range(1, 28))


def test_a_crystal_that_is_slightly_off_is_followed_for_an_hour():
    track = recorded(3600, true_rate_hz=999.8)
    assert error_s(track, 3590) < 0.005
    assert not track.between(3590, 3591).flags


@pytest.mark.parametrize("true_rate_hz", [919.0, 990.0, 1088.0])
def test_a_wrong_rate_is_followed_and_flagged(true_rate_hz):
    track = recorded(60, true_rate_hz)
    assert error_s(track, 50) < 0.3
    assert track.between(50, 51).flags == {DRIFT}


def test_samples_that_are_held_up_and_then_catch_up_are_no_gap():
    track = recorded(20, delay=lambda end_s: 8 - end_s if 5 < end_s < 8 else 0)
    part = track.between(4, 10)
    assert not part.flags
    assert np.diff(part.channel.samples) == pytest.approx(1 / RATE_HZ)
    assert error_s(track, 9) < 0.005


def test_lost_samples_are_marked_and_what_follows_keeps_its_time():
    track = recorded(20, lost=lambda end_s: 5 < end_s < 7)
    across = track.between(2, 12)
    assert (across.flags, len(across.channel.samples)) == ({GAP}, pytest.approx(8000, abs=60))
    assert track.between(5.2, 6.8).channel is None
    assert error_s(track, 7) < 0.005
    assert not track.between(7.1, 9).flags


def test_a_loss_that_the_driver_reports_is_marked_however_short():
    track = track_for(Channel("x", "force", RATE_HZ, np.zeros(0)))
    track.add(np.ones(1000), 0.0, 1.0, stamped=True)
    track.interrupt()
    track.add(np.ones(2000), 1.002, 3.0, stamped=True)
    assert [track.between(start_s, start_s + 1).flags for start_s in (0, 0.5, 1.5)] == [set(), {GAP}, set()]


def test_a_slow_value_is_held_until_the_next_or_until_its_source_fails():
    track = track_for(Channel("t", "temperature", 1.0, np.zeros(0), "level"))
    for time_s, value in ((0, 20.0), (103, 25.0)):
        track.add(np.array([value]), time_s, time_s, stamped=True)
    track.drop_before(100)
    assert track.between(100, 105).channel.samples.tolist() == [20, 20, 20, 25, 25]
    track.interrupt()
    assert track.between(110, 115).channel is None


@pytest.mark.parametrize(("skew_s", "correction_s"), [(0, 0), (-3600, 3600.1), (90, -89.9)])
def test_a_skewed_clock_is_corrected_and_a_right_one_left_alone(skew_s, correction_s):
    skew = Skew()
    found = [
        skew.correction_s(time_s + skew_s, time_s + late_s) for time_s, late_s in enumerate([0.4, 0.1, 3])
    ]
    assert found[-1] == pytest.approx(correction_s)
