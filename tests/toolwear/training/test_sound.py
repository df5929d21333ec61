from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import ClassLimits, Conditions
from toolwear.datasets.dataset import ChannelSpec, Dataset, DatasetRow
from toolwear.features.sound import LEVEL, MODULATION, sound_features
from toolwear.life.following import FeatureRow
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.network import open_session
from toolwear.models.sound import SoundGraph, SoundRunner, SoundSettings
from toolwear.models.sound_inputs import as_batch, clip_of, inputs_of
from toolwear.signals.channels import Channel
from toolwear.simulation.trials import WearTrial
from toolwear.training import sound as sound_training
from toolwear.training.export import export_onnx
from toolwear.training.networks import NETWORKS, compact_cnn, network_for, paper_cnn
from toolwear.training.networks.paper_cnn import PaperCnn
from toolwear.training.options import TrainOptions
from toolwear.training.sound_augmentation import augmented
from toolwear.training.sound_examples import soft_label
from toolwear.training.sound_quantisation import _corrected

DATASET = Dataset("simulated", Path(), None, True, (ChannelSpec("microphone", "sound"),), ())


def rows_of(takes):
    return [FeatureRow.of(row, (sound_features(channels, row.conditions),)) for row, channels in takes]


def windows_of(rows):
    return [row.features[0] for row in rows]


def accuracy(runner, rows):
    inferences = runner.infer(windows_of(rows))
    return np.mean([one.wear_class == row.wear_class for one, row in zip(inferences, rows, strict=True)])


def fit(training, validation=(), kind="compact-cnn", epochs=1):
    options = TrainOptions(epochs=epochs, progress=False)
    return network_for("sound", kind).design().fit(kind, DATASET, training, validation, options)


def settings_of(network):
    return msgspec.json.decode(network.settings, type=SoundSettings)


@pytest.fixture(scope="module")
def rows():
    return rows_of(take for number in range(8) for take in WearTrial(number, seed=1).recordings("sound"))


@pytest.fixture(scope="module")
def new_takes():
    return [take for number in range(3) for take in WearTrial(number, seed=2).recordings("sound")]


@pytest.fixture(scope="module")
def new_rows(new_takes):
    return rows_of(new_takes)


@pytest.fixture(scope="module")
def compact(rows):
    return fit(rows[:-32], rows[-32:], epochs=8)


@pytest.fixture(scope="module")
def runner(compact):
    return SoundRunner(compact)


def test_the_papers_network_has_the_papers_parameters():
    with torch.device("meta"):
        assert sum(weights.numel() for weights in PaperCnn().parameters()) == 26_717_316


def test_the_compact_network_is_under_a_megabyte(compact):
    assert len(compact.graph) + len(compact.settings) < 1e6


def test_it_classifies_new_tools_even_from_short_cuts_or_under_noise(runner, new_takes, new_rows):
    rng = np.random.default_rng(0)

    def noisy(channel):
        rumble = np.convolve(rng.normal(size=len(channel.samples)), np.hanning(24), "same")
        return replace(channel, samples=channel.samples + rumble * channel.samples.std() / rumble.std())

    short = [(row, [channel.between(0, 2)]) for row, (channel,) in new_takes]
    assert accuracy(runner, new_rows) > 0.65
    assert accuracy(runner, rows_of(short)) > 0.6
    assert accuracy(runner, rows_of((row, [noisy(channel)]) for row, (channel,) in short)) > 0.55


@pytest.mark.parametrize("gain", [0.1, 100])
def test_gain_changes_no_inference(runner, new_takes, new_rows, gain):
    louder = rows_of((row, [replace(one, scale=one.scale * gain)]) for row, (one,) in new_takes[:8])
    for found, expected in zip(*(runner.infer(windows_of(r)) for r in (louder, new_rows[:8])), strict=True):
        assert found.class_probabilities == pytest.approx(expected.class_probabilities, abs=0.02)


def test_whatever_lies_in_the_padding_is_ignored(compact, new_rows):
    clip = clip_of(new_rows[0].features[0], "microphone")
    short = replace(clip, bands=clip.bands[:4])
    inputs = as_batch(inputs_of(compact_cnn.DESIGN.inputs, settings_of(compact).conditions, short))
    session = open_session(compact.graph)
    expected = session.run(None, inputs)
    inputs["bands"][:, 4:] = 30
    np.testing.assert_allclose(session.run(None, inputs), expected, atol=1e-5)


def test_an_inference_does_not_depend_on_its_batch(runner, new_rows):
    windows = windows_of(new_rows)
    assert runner.infer(windows) == [runner.infer([window])[0] for window in windows]


@pytest.mark.parametrize(
    "entry", [one for one in NETWORKS if one.stream == "sound"], ids=lambda one: one.name
)
def test_onnx_runtime_gives_what_torch_gives(entry, new_rows):
    torch.manual_seed(0)
    design, ranges = entry.design(), ConditionRanges()
    inputs = partial(inputs_of, design.inputs, ranges)
    first, last = (clip_of(new_rows[place].features[0], "microphone") for place in (0, -1))
    short = replace(last, bands=last.bands[:3], mfcc=last.mfcc[:, :150])
    module = design.build(inputs(first)).eval()
    graph = SoundGraph(export_onnx(module, as_batch(inputs(first)), ["logits"]), ranges)
    for clip in (last, short):
        expected = module(*map(torch.tensor, as_batch(inputs(clip)).values())).detach()
        np.testing.assert_allclose(graph.logits([clip]), expected, atol=1e-5)


def test_a_sound_or_conditions_unlike_the_training_set_are_unfamiliar_and_new_tools_are_not(runner, new_rows):
    muffled = np.convolve(np.random.default_rng(0).normal(size=96_000), np.hanning(40), "same")
    novel = sound_features([Channel("microphone", "sound", 48_000, muffled)], Conditions())
    window = new_rows[0].features[0]
    racing = replace(window, conditions=Conditions(spindle_rpm=24_000))
    assert [one.flags for one in runner.infer([novel, racing])] == [("unfamiliar",)] * 2
    unconditioned = [replace(window, conditions=Conditions()) for window in windows_of(new_rows)]
    assert np.mean([bool(one.flags) for one in runner.infer(unconditioned)]) < 0.15


def test_a_microphone_of_another_name_serves_but_never_in_place_of_a_faulty_one(runner, new_takes, new_rows):
    row, (channel,) = new_takes[0]
    other, dead = replace(channel, name="door"), replace(channel, samples=channel.samples * 0)
    renamed, faulty = runner.infer(
        [sound_features(some, row.conditions) for some in ([other], [other, dead])]
    )
    assert [renamed] == runner.infer(new_rows[0].features)
    assert (faulty.wear_class, faulty.flags) == (None, ("sensor_fault",))


def test_features_that_are_not_numbers_give_no_class(runner, new_rows):
    window = new_rows[0].features[0]
    spoilt = replace(window, frames={name: array * np.nan for name, array in window.frames.items()})
    assert runner.infer([spoilt])[0].wear_class is None


def test_a_class_without_examples_is_never_given(rows, new_rows):
    network = fit([row for row in rows[:32] if row.wear_class != "worn"], rows[32:48])
    shares = np.array([one.class_probabilities for one in SoundRunner(network).infer(windows_of(new_rows))])
    assert not shares[:, 3].any()
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_a_network_that_fails_on_held_out_clips_gives_low_probabilities(rows):
    classes = np.random.default_rng(0).permutation([row.wear_class for row in rows[32:]]).tolist()
    pairs = zip(rows[32:], classes, strict=True)
    mislabelled = [replace(row, wear_class=name) for row, name in pairs]
    inferences = SoundRunner(fit(rows[:32], mislabelled)).infer(windows_of(mislabelled))
    assert np.mean([max(one.class_probabilities) for one in inferences]) < 0.4


def test_one_class_is_too_few(rows):
    with pytest.raises(ToolwearError, match="at least two wear classes"):
        fit([row for row in rows if row.wear_class == "worn"])


def test_the_papers_network_is_quantised_where_it_agrees(rows, monkeypatch):
    monkeypatch.setattr(sound_training, "LEAST_WINDOWS", 3)
    network = fit(rows[:8], rows[8:11], "paper-cnn")
    assert (settings_of(network).quantised, settings_of(network).agreement) == (True, 1)
    assert len(network.graph) < 30e6
    runner, windows = SoundRunner(network), windows_of(rows[7:10])
    assert runner.infer(windows) == [runner.infer([window])[0] for window in windows]


@pytest.mark.parametrize(
    ("windows", "small_class", "outcome"),
    [(200, 1, (True, 1)), (200, 0, (False, 0)), (199, 1, (False, None))],
)
def test_the_quantised_network_must_agree_on_enough_windows(rows, monkeypatch, windows, small_class, outcome):
    def always(label):
        module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(13_000, 4))
        module[1].bias.data[label] = 100
        return module

    small = export_onnx(always(small_class), {"mfcc": np.zeros((1, 1, 13, 1000), np.float32)}, ["logits"])
    monkeypatch.setattr(paper_cnn, "PaperCnn", lambda: always(1))
    monkeypatch.setattr(sound_training, "quantised", lambda graph, ranges, clips: small)
    network = fit(rows[:4], (rows[4:] * 2)[:windows], "paper-cnn")
    assert (settings_of(network).quantised, settings_of(network).agreement) == outcome
    assert SoundRunner(network).infer(rows[0].features)[0].wear_class == "fresh"


def test_correcting_the_last_layer_undoes_a_shift_and_mixing_of_the_logits(rows):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(13_000, 4))
    clips = [clip_of(window, "microphone") for window in windows_of(rows[:40])]
    ranges = ConditionRanges()
    example = as_batch(inputs_of(["mfcc"], ranges, clips[0]))
    graph = export_onnx(module, example, ["logits"])
    module[1].weight.data = (torch.eye(4) + torch.rand(4, 4) / 5) @ module[1].weight.data
    module[1].bias.data += torch.rand(4)
    spoilt = export_onnx(module, example, ["logits"])
    graphs = (_corrected(spoilt, SoundGraph(graph, ranges), ranges, clips[:20]), graph)
    found, expected = (SoundGraph(one, ranges).logits(clips[20:]) for one in graphs)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("wear_um", "wear_class", "shares"),
    [
        (100, "moderate", [0, 0.5, 0.5, 0]),
        (400, "worn", [0, 0, 0, 1]),
        (0, "fresh", [0, 1, 0, 0]),
        (None, "moderate", [0, 0, 1, 0]),
        (100, "idle", [1, 0, 0, 0]),
        (100, "worn", [0, 0, 0, 1]),
    ],
)
def test_a_label_is_shared_near_a_limit_unless_the_given_class_disagrees(wear_um, wear_class, shares):
    row = DatasetRow("T1", wear_um=wear_um, wear_class=wear_class)
    assert soft_label(row, ClassLimits(100, 250)) == pytest.approx(shares, abs=0.01)


def test_augmentation_never_unmasks_padding_and_noise_dilutes_the_modulation():
    bands = np.zeros((200, 20, 3, 28), np.float32)
    bands[:, :, MODULATION] = 0.5
    mask = (np.arange(20) < np.arange(200)[:, None] % 20 + 1).astype(np.float32)
    varied, kept, _ = augmented(np.random.default_rng(0), bands, mask, np.ones((200, 2), np.float32))
    assert kept.any(axis=1).all() and (kept <= mask).all() and (kept < mask).any()
    assert np.corrcoef(varied[:, :, LEVEL].ravel(), varied[:, :, MODULATION].ravel())[0, 1] < -0.5
