import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from toolwear.core.vocabulary import Conditions
from toolwear.life.records import Segment
from toolwear.life.trend import Trend, follow


def segment_at(level, operation="rough", **conditions):
    return Segment(1.0, "O1", operation, Conditions(**conditions), values={"force.rms": float(level)})


def followed(segments, was_new=True):
    trend = Trend()
    for minute, segment in enumerate(segments):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
        trend = follow(trend, segment, time, (), was_new=was_new)
    return trend


WEARING = [segment_at(level, spindle_rpm=1000) for level in (100, 100, 100, *[140] * 20)]


def test_a_one_off_job_has_no_trend():
    assert followed(segment_at(100 * number, f"op{number}") for number in range(1, 80)).rise is None


@pytest.mark.parametrize(
    "other", [segment_at(900, "slot"), segment_at(20, "finish"), segment_at(60, spindle_rpm=3000)]
)
def test_another_operation_or_speed_keeps_the_rise_and_the_first_resumes(other):
    for segments in ([*WEARING, *[other] * 10], [*WEARING, *[other] * 10, *WEARING[-5:]]):
        trend = followed(segments)
        assert math.exp(trend.rise) == pytest.approx(1.4, abs=0.01)
        assert trend.suspected_change_at is None


def test_a_feed_override_is_not_wear():
    trend = followed([segment_at(100, feed_mm_rev=0.2)] * 5 + [segment_at(112, feed_mm_rev=0.25)] * 10)
    assert trend.rise == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("levels", "suspected"),
    [((101, 99, 100), True), ((100, 100, 140, 100), False), ((20, 20, 20, 20), False), ((130,) * 5, False)],
    ids=["a new tool", "a passing dip", "a broken tool", "a small fall"],
)
def test_only_a_lasting_fall_to_a_new_tools_level_suggests_a_change(levels, suspected):
    trend = followed([*WEARING, *(segment_at(level, spindle_rpm=1000) for level in levels)])
    assert (trend.suspected_change_at is not None) == suspected


def test_noise_seldom_suggests_a_change():
    random = np.random.default_rng(0)
    lives = [np.linspace(100, 140, 100) * np.exp(random.normal(0, 0.05, 100)) for _ in range(30)]
    assert not any(followed(map(segment_at, levels)).suspected_change_at for levels in lives)
