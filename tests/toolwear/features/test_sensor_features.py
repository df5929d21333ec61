import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, stats

from toolwear.core.vocabulary import Conditions
from toolwear.features.health import fault_of
from toolwear.features.records import FRAME_STATISTICS, SUB_FRAMES
from toolwear.features.sensors import sensor_features
from toolwear.signals.channels import Channel

NOISE = np.random.default_rng(0).normal(size=5000)
TIME_S = np.arange(5000) / 5000


def channel(samples, kind="waveform", modality="force", scale=1.0, name="x"):
    return Channel(name, modality, 5000, np.asarray(samples), kind, scale)


def features_of(*channels):
    return sensor_features(channels, Conditions())


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_frames_match_a_plain_computation_in_any_unit(unit):
    samples = unit * (2 + np.abs(NOISE) * (1 + TIME_S))
    filtered = np.concatenate([samples[:1], np.convolve(samples, [0.25, 0.5, 0.25], "valid"), samples[-1:]])
    parts = filtered.reshape(SUB_FRAMES, -1)
    plain = {
        "mean": parts.mean(1),
        "rms": np.sqrt((parts**2).mean(1)),
        "kurtosis": stats.kurtosis(parts, axis=1),
        "skewness": stats.skew(parts, axis=1),
        "variance": parts.var(1),
        "peak": np.abs(parts).max(1),
        "spectral_energy": (np.abs(np.fft.fft(parts) / parts.shape[1]) ** 2).sum(1),
    }
    frames = features_of(channel(samples)).frames["x"]
    for column, name in enumerate(FRAME_STATISTICS):
        smoothed = ndimage.uniform_filter1d(plain[name], 3, mode="nearest")
        np.testing.assert_allclose(
            frames[:, column], smoothed, atol=1e-4 * np.abs(smoothed).max(), err_msg=name
        )


def test_values_are_in_the_sensors_unit_and_the_samples_are_left_alone():
    samples = (1000 + 3000 * NOISE).astype(np.int16)
    original = samples.copy()
    values = features_of(channel(samples, scale=0.01)).values
    expected = {"mean": samples.mean() / 100, "sd": samples.std() / 100, "skewness": stats.skew(samples)}
    assert {name: values[f"x.{name}"] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert (samples == original).all()


@pytest.mark.parametrize(("hz", "band"), [(1500, 1), (300, 2), (75, 3), (19, 4)])
def test_a_tone_falls_in_its_band(hz, band):
    values = features_of(channel(np.sin(2 * np.pi * hz * TIME_S) + 0.01 * NOISE)).values
    assert max(range(1, 5), key=lambda one: values[f"x.band_{one}"]) == band


def test_a_slow_channel_of_few_samples_still_has_frames_and_a_mean():
    features = features_of(channel([40.0, 41.0, 42.0], "level", "temperature"))
    assert features.values["x.mean"] == pytest.approx(41)
    assert features.frames["x"].shape == (SUB_FRAMES, len(FRAME_STATISTICS))


@pytest.mark.parametrize(
    ("fault", "faulty"),
    [
        ("dead", channel([])),
        ("dead", channel(np.zeros(5000))),
        ("dead", channel(NOISE * (TIME_S < 0.5))),
        ("stuck", channel(np.full(5000, 3.3))),
        ("stuck", channel(np.where(TIME_S < 0.6, NOISE, 0.4))),
        ("stuck", channel(np.full(5000, 3.3), "level")),
        ("clipped", channel(np.clip(NOISE, -1.5, 9))),
        ("clipped", channel(np.clip(NOISE * 30000, -32768, 32767).astype(np.int16))),
        ("clipped", channel(np.minimum(9.8 + 0.3 * NOISE, 9.995), "level")),
        ("absurd", channel(np.where(TIME_S < 0.9, NOISE, 1e30))),
        ("absurd", channel(np.where(TIME_S < 0.9, NOISE, np.nan))),
        ("absurd", channel(np.append(NOISE, 1e6))),
    ],
)
def test_a_faulty_channel_is_named_and_left_out(fault, faulty):
    features = features_of(faulty, channel(NOISE, name="good"))
    assert features.faults == {"x": fault}
    assert set(features.frames) == {"good"} == {name.partition(".")[0] for name in features.values}


@pytest.mark.parametrize(
    "healthy",
    [
        channel(np.sin(2 * np.pi * 100 * TIME_S)),
        channel(np.round(0.6 * NOISE).astype(np.int16)),
        channel(np.repeat(2 + 0.2 * NOISE[:50], 100), "level"),
        channel(np.full(100, 35.0), "level"),
        channel(np.full(5000, 35.0), "level", "temperature"),
        channel(np.maximum(NOISE, 0), "level"),
        channel(NOISE * np.where(TIME_S < 0.01, 40, 1), modality="acoustic_emission"),
    ],
    ids=["tone", "coarse", "held", "steady load", "steady heat", "envelope", "burst"],
)
def test_healthy_oddities_are_no_faults(healthy):
    assert fault_of(healthy) is None


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(st.sampled_from([np.int16, np.int32, np.uint8, np.float32, np.float64]), st.integers(0, 300)))
def test_any_samples_give_finite_features_or_a_fault(samples):
    features = features_of(channel(samples))
    assert bool(features.faults) != bool(features.values)
    assert np.isfinite([*features.values.values(), *(part.sum() for part in features.frames.values())]).all()
