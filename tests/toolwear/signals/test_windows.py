import numpy as np
import pytest

from toolwear.signals.channels import Channel
from toolwear.signals.windows import split_into_windows

RATE_HZ = 2500


def recording(seconds, load_at, modality="force"):
    load = load_at(np.arange(round(seconds * RATE_HZ)) / RATE_HZ)
    noise = np.random.default_rng(0).normal(size=len(load))
    return [
        Channel("swing", modality, RATE_HZ, load * noise),
        Channel("size", modality, RATE_HZ, load, "level"),
    ]


def entry_and_exit(time_s):
    return np.interp(time_s, [3, 4, 10, 11], [0.1, 1, 1, 0.1])


def span_s(channels):
    windows = list(split_into_windows([channels]))
    return windows[0].start_s, windows[-1].start_s + windows[-1].duration_s


def test_idling_entry_and_exit_are_trimmed_from_sensors():
    assert span_s(recording(14, entry_and_exit)) == pytest.approx((4, 10), abs=0.3)


def test_garbage_in_one_channel_does_not_move_the_trim():
    channels = recording(14, entry_and_exit)
    garbage = np.where(np.arange(14 * RATE_HZ) % 9000 < 50, np.nan, 1e34)
    assert span_s([*channels, Channel("bad", "force", RATE_HZ, garbage)]) == pytest.approx((4, 10), abs=0.4)


def test_the_idling_between_two_cuts_is_left_out():
    channels = recording(28, lambda time_s: entry_and_exit(time_s % 14))
    starts_s = [each.start_s for each in split_into_windows([channels])]
    assert not [start_s for start_s in starts_s if not 3.5 < start_s % 14 < 10.1]
    assert len(starts_s) >= 12


def test_a_recording_that_is_too_large_to_hold_loses_nothing_between_its_parts():
    channels = recording(70, lambda time_s: np.interp(time_s, [3, 4, 64, 65], [0.1, 1, 1, 0.1]))
    blocks = [[each.between(start_s, start_s + 10) for each in channels] for start_s in range(0, 70, 10)]
    windows = list(split_into_windows(blocks, most_held_bytes=1))
    assert [round(each.start_s) for each in windows][:60] == list(range(4, 64))
    assert all(each.channels[1].samples.min() > 0.75 for each in windows)


def test_sound_is_never_trimmed():
    assert span_s(recording(14, entry_and_exit, "sound")) == (0, 14)


@pytest.mark.parametrize("load_at", [np.ones_like, np.zeros_like, lambda time_s: 1 + 0.25 * np.sin(time_s)])
def test_a_recording_without_idling_is_kept_whole(load_at):
    assert span_s(recording(14, load_at)) == (0, 14)


def test_a_recording_shorter_than_a_window_gives_one_short_window():
    assert span_s(recording(0.1, np.ones_like)) == (0, 0.1)
