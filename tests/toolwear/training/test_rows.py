import numpy as np
import pytest

from tests.support.bundles import sensor_dataset
from toolwear.datasets.dataset import DatasetRow, load_dataset
from toolwear.datasets.writing import write_dataset
from toolwear.life.following import read_row
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.training.rows import rows_of


def test_frames_come_back_from_disk_unchanged_and_in_order():
    dataset = load_dataset(sensor_dataset())
    dataset = dataset.subset(dataset.rows[:12])
    for row, original in zip(rows_of(dataset, progress=False), dataset.rows, strict=True):
        for stored, fresh in zip(row.features, read_row(dataset, original).features, strict=True):
            np.testing.assert_equal(stored.frames, fresh.frames)
            assert all(isinstance(frames.base, np.memmap) for frames in stored.frames.values())


def test_one_vibration_recorded_at_two_rates_gives_one_spectrum(tmp_path):
    def take(rate_hz):
        time_s = np.arange(2 * rate_hz) / rate_hz
        samples = np.sin(2 * np.pi * 411 * time_s) + np.random.default_rng(0).normal(0, 0.2, len(time_s))
        return DatasetRow("a"), [Channel("x", "vibration", rate_hz, samples.astype(np.float32))]

    channels = [ChannelSpec("x", "vibration")]
    dataset = write_dataset(tmp_path, [take(2000), take(8000)], name="rates", channels=channels)
    slow, fast = (row.features[0].values for row in rows_of(dataset, progress=False))
    assert fast["x.band_1"] == pytest.approx(slow["x.band_1"], rel=0.1)
