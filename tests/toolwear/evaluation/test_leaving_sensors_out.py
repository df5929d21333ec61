from pathlib import Path

from toolwear.datasets.dataset import ChannelSpec, Dataset, DatasetRow
from toolwear.evaluation.subsets import keeping
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow, labelled_segments


def test_a_lost_sensors_per_cut_values_do_not_reach_the_tracker():
    channels = (ChannelSpec("fx", "force", "level"), ChannelSpec("vx", "vibration", "level"))
    row = DatasetRow("a", values={"fx.rms": 1.0, "vx.rms": 2.0})
    dataset = Dataset("set", Path(), None, True, channels, (row,))
    featured = FeatureRow.of(row, (Features("sensors", 0.0, row.conditions, dict(row.values)),))
    (labelled,) = labelled_segments([keeping(dataset, {"force"}, featured)])
    assert labelled.segment.values == {"fx.rms": 1.0}
