from pathlib import Path

from toolwear.datasets.dataset import ChannelSpec, Dataset, DatasetRow
from toolwear.evaluation.subsets import keeping
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow, labelled_segments


def test_a_lost_sensors_per_cut_values_do_not_reach_the_tracker():
    channels = (ChannelSpec("fx", "force", "level"), ChannelSpec("vx", "vibration", "level"))
    cut = DatasetRow("a", values={"fx.rms": 1.0, "vx.rms": 2.0})
    dataset = Dataset("set", Path(), None, True, channels, (cut,))
    row = FeatureRow.of(cut, (Features("sensors", 0.0, cut.conditions, dict(cut.values)),))
    (step,) = labelled_segments([keeping(dataset, {"force"}, row)])
    assert step.segment.values == {"fx.rms": 1.0}
