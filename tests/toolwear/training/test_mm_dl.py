"""MM-DL on made-up windows whose labels are plain to see: wear in two amplitudes, chip form in a kurtosis."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock, patch

import msgspec
import numpy as np
import pytest
import torch

from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.features.extract import extract
from toolwear.life.following import FeatureRow
from toolwear.models.sensor_inputs import Scaler
from toolwear.models.sensors import SensorRunner, SensorSettings
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.training import sensors as sensor_training
from toolwear.training.export import export_onnx
from toolwear.training.networks.mm_dl import DESIGN, MmDl
from toolwear.training.options import TrainOptions
from toolwear.training.sensor_recipe import SensorRecipe
from toolwear.training.sensors import masked_loss

SPECS = ChannelSpec("force", "force", rate_hz=2000), ChannelSpec("shake", "vibration", rate_hz=5000)
DATASET = Dataset("made up", Path(), 300, True, SPECS, ())
CONDITIONS = Conditions(spindle_rpm=2000, material="steel")


def window(wear_um, chip="continuous", seed=0, gain=1, conditions=CONDITIONS):
    generator = np.random.default_rng(seed)
    channels = []
    for spec in SPECS:
        noise = (
            generator.normal(size=int(spec.rate_hz))
            if chip == "continuous"
            else generator.laplace(0, 0.7, int(spec.rate_hz))
        )
        channels.append(Channel(spec.name, spec.modality, spec.rate_hz, gain * np.exp(wear_um / 100) * noise))
    return extract("sensors", channels, conditions)


def rows_of_tools(tools, label=lambda row: row):
    rows = []
    for tool in range(tools):
        for number in range(16):
            wear_um, chip = 20 * number + tool, ("continuous", "serrated")[number % 2]
            row = label(DatasetRow(f"t{tool}", wear_um=wear_um, chip=chip))
            rows.append(FeatureRow.of(row, (window(wear_um, chip, seed=100 * tool + number),)))
    return rows


def train(rows, epochs=1, seed=0, **sizes):
    recipe = SensorRecipe(**{"folds": 2, "batch": 32} | sizes)
    options = TrainOptions(epochs=epochs, seed=seed, progress=False, sensor_recipe=recipe)
    return DESIGN.train("mm-dl", DATASET, rows, options)


@pytest.fixture(scope="module")
def export():
    return Mock(wraps=export_onnx)


@pytest.fixture(scope="module")
def trained(export):
    """Each row has only one of the two labels."""
    rows = rows_of_tools(4, lambda row: replace(row, **{("chip", "wear_um")[row.wear_um // 40 % 2]: None}))
    with patch.object(sensor_training, "export_onnx", export):
        return train(rows, epochs=12)


@pytest.fixture(scope="module")
def runner(trained):
    return SensorRunner(trained.network)


@pytest.fixture(scope="module")
def unseen():
    return [
        window(wear_um, chip, seed=7) for wear_um in (30, 130, 250) for chip in ("continuous", "serrated")
    ]


def test_both_heads_learn_from_half_missing_labels(runner, unseen):
    inferences = runner.infer(unseen)
    assert [inference.chip for inference in inferences] == ["continuous", "serrated"] * 3
    assert [inference.wear_um for inference in inferences] == pytest.approx(
        [30, 30, 130, 130, 250, 250], abs=45
    )
    assert all(inference.class_probabilities is None and not inference.flags for inference in inferences)


def test_a_chip_form_never_seen_has_no_probability(runner, unseen):
    continuous, segmented, discontinuous, serrated = runner.infer(unseen)[0].chip_probabilities
    assert segmented == discontinuous == 0
    assert continuous + serrated == pytest.approx(1)


def test_onnx_runtime_agrees_with_torch(trained, export, runner, unseen):
    settings = msgspec.json.decode(trained.network.settings, type=SensorSettings)
    frames, context, _ = Scaler(settings.ranges).inputs(unseen)
    module = export.call_args.args[0]
    outputs = module(torch.tensor(frames), torch.tensor(context)).detach().numpy()
    for served, eager in zip(
        runner.infer(unseen), settings.inferences(outputs, context[:, 2:], [False] * 6), strict=True
    ):
        assert served.wear_um == pytest.approx(eager.wear_um, abs=0.01)
        assert served.chip_probabilities == pytest.approx(eager.chip_probabilities, abs=1e-4)


def test_an_inference_is_exactly_the_same_in_any_batch(runner, unseen):
    alone = [runner.infer([one])[0] for one in unseen]
    assert runner.infer(unseen * 7) == alone * 7


@pytest.mark.parametrize("kept", ["force", "shake"])
def test_one_modality_is_enough(runner, unseen, kept):
    inferences = runner.infer([replace(one, frames={kept: one.frames[kept]}) for one in unseen[::2]])
    assert [inference.wear_um for inference in inferences] == pytest.approx([30, 130, 250], abs=70)


def test_no_known_channel_gives_no_inference(runner, unseen):
    (inference,) = runner.infer([replace(unseen[0], frames={"other": unseen[0].frames["force"]})])
    assert inference.wear_um is None and inference.chip is None


@pytest.mark.parametrize(
    "change",
    [
        {"gain": 1000},
        {"gain": 0.001},
        {"conditions": Conditions(spindle_rpm=9000)},
        {"conditions": Conditions(material="oak")},
    ],
)
def test_signals_and_conditions_out_of_range_are_unfamiliar(runner, change):
    assert runner.infer([window(100, **change)])[0].flags == ("unfamiliar",)


def test_unknown_conditions_and_other_letter_case_are_familiar(runner):
    windows = [window(100, conditions=one) for one in (Conditions(), Conditions(material="Steel "))]
    assert [inference.flags for inference in runner.infer(windows)] == [(), ()]


def test_a_window_without_labels_does_not_move_the_loss():
    network = MmDl(2, 2, SensorRecipe()).eval()
    batch = (
        torch.randn(3, 2, 50, 11),
        torch.ones(3, 2),
        torch.tensor([0.5, np.nan, np.nan]),
        torch.tensor([-1, 2, -1]),
        torch.full((3,), -1),
    )
    assert masked_loss(network, batch).item() == pytest.approx(
        masked_loss(network, tuple(part[:2] for part in batch)).item(), rel=1e-5
    )


def test_out_of_fold_inferences_do_not_depend_on_the_labels_of_their_own_tool():
    rows = rows_of_tools(2)
    # The same labels in another order: their mean and spread stay, and one epoch leaves no epoch to choose.
    swapped = [
        FeatureRow.of(other, row.features) for row, other in zip(rows[:16], rows[15::-1], strict=True)
    ] + rows[16:]
    before, after = (train(some).out_of_fold for some in (rows, swapped))
    wears = [[inferences[row.features[0]].wear_um for row in rows] for inferences in (before, after)]
    assert wears[0][:16] == pytest.approx(wears[1][:16], abs=1e-3)
    assert wears[0][16:] != pytest.approx(wears[1][16:], abs=1)


@pytest.mark.parametrize(
    "sizes", [{"lstm_units": 0, "attention_layers": 0, "kernel": 4}, {"convolutions": 0, "width": 8}]
)
def test_other_sizes_train_on_one_tool_and_a_head_without_labels_is_null(sizes, unseen):
    rows = rows_of_tools(
        1, lambda row: DatasetRow(row.tool, wear_class="worn" if row.wear_um > 150 else "fresh")
    )
    trained = train(rows, **sizes)
    (inference,) = SensorRunner(trained.network).infer(unseen[:1])
    assert (inference.wear_um, inference.chip) == (None, None)
    assert inference.wear_class in ("fresh", "worn")
    assert trained.out_of_fold == {}
