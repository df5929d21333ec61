import contextlib
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.messages import event, window
from toolwear.core.errors import ToolwearError
from toolwear.core.limits import MAX_CHANNELS
from toolwear.core.vocabulary import Conditions, Context
from toolwear.features.extract import extract
from toolwear.messages.codec import decode, encode
from toolwear.messages.limits import MAX_MESSAGE_BYTES
from toolwear.messages.records import Window


def with_channel(**changes):
    plain = window()
    return Window(plain.header, (replace(plain.channels[0], **changes),))


@given(
    st.sampled_from(["u1", "<i2", ">i2", "<i4", "<f4", ">f8"]).flatmap(
        lambda t: arrays(t, st.integers(0, 40))
    )
)
def test_samples_keep_their_values_and_width(samples):
    received = decode(encode(with_channel(samples=samples[::2])).payload).channels[0].samples
    np.testing.assert_array_equal(received, samples[::2])
    assert received.itemsize == samples.itemsize


def test_a_window_costs_little_more_than_its_samples():
    envelope = encode(window())
    assert (envelope.topic, envelope.machine) == ("sensors", "mill")
    assert len(envelope.payload) < 2 * 5000 + 400
    assert decode(envelope.payload).header == window().header


def test_an_event_comes_back_equal():
    assert decode(encode(event(3)).payload) == event(3)


def test_features_come_back_equal():
    plain = window()
    features = extract("sensors", plain.channels, plain.header.context.conditions)
    received = decode(encode(Window(plain.header, features=features)).payload).features
    assert received.values == features.values
    np.testing.assert_array_equal(received.frames["force_x"], features.frames["force_x"])


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (window(time=datetime(9000, 1, 1, tzinfo=UTC)), "no clock shows"),
        (window(time=datetime(2026, 1, 1)), "time zone"),  # noqa: DTZ001
        (window(machine=""), "names no machine"),
        (window(machine="a\0b"), "NUL"),
        (window(duration_s=float("nan")), "duration_s"),
        (window(first_sample=2**63), "first_sample"),
        (window(context=Context(conditions=Conditions(spindle_rpm=float("inf")))), "spindle_rpm"),
        (window(stream="sound"), "not one channel of the sound stream"),
        (with_channel(rate_hz=0.0), "rate_hz"),
        (with_channel(rate_hz=1.0), "more samples than its rate gives"),
        (Window(window().header), "neither samples nor features"),
        (Window(window().header, window().channels * (MAX_CHANNELS + 1)), "length <= 64"),
        (window(flags=("gap",) * 65), "length <= 64"),
        (event(kind="stretch"), "needs stretch"),
        (event(cutting_clock_s=-1.0), "cutting_clock_s"),
    ],
)
def test_an_unusable_message_is_refused_with_its_cause(message, cause):
    with pytest.raises(ToolwearError, match=cause):
        decode(encode(message).payload)


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not a toolwear message"),
        (b'{"machine": "mill"}', "not a toolwear message"),
        (b"TW\x09w", "Upgrade the agents"),
        (b"TW\x01w\x81\xa1x" + b"\x91" * 100_000, "malformed"),
        (bytes(MAX_MESSAGE_BYTES + 1), "the limit is"),
    ],
    ids=["empty", "json", "later version", "deep", "large"],
)
def test_foreign_bytes_are_refused(payload, cause):
    with pytest.raises(ToolwearError, match=cause):
        decode(payload)


@settings(max_examples=400)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 330), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_bytes_give_a_refusal_or_a_message_that_can_be_sent_again(is_event, damage):
    payload = bytearray(
        encode(event() if is_event else with_channel(samples=np.arange(4, dtype="<i2"))).payload
    )
    for place, value in damage:
        payload[place % len(payload)] = value
    again = None
    with contextlib.suppress(ToolwearError):
        again = encode(decode(bytes(payload)))
    assert again is None or encode(decode(again.payload)) == again
