import numpy as np
import pytest

from toolwear.datasets.dataset import DatasetRow
from toolwear.datasets.writing import write_dataset
from toolwear.evaluation.leakage import leakage_control
from toolwear.signals.channels import Channel, ChannelSpec


@pytest.mark.parametrize("leaks", [True, False])
def test_a_background_that_differs_by_class_is_caught(tmp_path, leaks):
    generator = np.random.default_rng(0)

    def rows():
        for tool in range(20):
            name, loudness = (("fresh", 1), ("worn", 3))[tool // 10]
            for label, level in (("idle", 0.01 * (loudness if leaks else 1)), (name, 0.05 * loudness)):
                samples = generator.normal(0, level, 16_000).astype(np.float32)
                yield DatasetRow(f"t{tool:02}", wear_class=label), [Channel("mic", "sound", 16_000, samples)]

    control = leakage_control(
        write_dataset(tmp_path, rows(), name="hiss", channels=[ChannelSpec("mic", "sound")])
    )
    assert (control.by_chance, control.from_cutting) == (0.5, 1)
    assert control.from_pauses == 1 if leaks else control.from_pauses < 0.8


@pytest.mark.parametrize("leaks", [True, False])
def test_an_idle_level_that_drifts_with_wear_is_caught(tmp_path, leaks):
    generator = np.random.default_rng(0)

    def rows():
        for row in range(40):
            wear_um = 30 * (row % 10)
            idle, cutting = 1 + leaks * wear_um / 600, 10 + wear_um / 50
            samples = np.repeat([idle, cutting, cutting, cutting, idle], 1250) * generator.normal(
                1, 0.02, 6250
            )
            yield (
                DatasetRow(f"t{row // 10}", wear_um=wear_um),
                [Channel("load", "current", 250, samples, "level")],
            )

    specs = [ChannelSpec("load", "current", "level", rate_hz=250)]
    control = leakage_control(write_dataset(tmp_path, rows(), name="drift", channels=specs))
    assert (control.from_pauses < 0.6 * control.by_chance) == leaks
