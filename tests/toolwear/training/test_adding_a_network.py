"""A new network takes one module and one entry in the list."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch

from tests.support.bundles import sensor_dataset, sound_dataset, values_dataset
from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import STREAMS, WEAR_CLASSES
from toolwear.datasets.dataset import load_dataset
from toolwear.models.bundle import load_bundle
from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.sound import SoundGraph
from toolwear.training import networks
from toolwear.training.export import export_onnx
from toolwear.training.fit import train, train_on
from toolwear.training.networks import NETWORKS, NetworkEntry
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of

# Each takes a set of inputs that no shipped network does, and ignores one of them.
TINY_SOUND = """
import torch
from toolwear.training.loop import LearningSchedule
from toolwear.training.sound import SoundDesign

class Tiny(torch.nn.Linear):
    def forward(self, conditions, mask, mfcc):
        return super().forward(mfcc.sum(dim=(1, 3)) / mask.sum(dim=1, keepdim=True) / 50)

DESIGN = SoundDesign(
    inputs=("conditions", "mask", "mfcc"),
    build=lambda example: Tiny(example["mfcc"].shape[1], 4),
    schedule=LearningSchedule(epochs=2, patience=2, learning_rate=0.01),
    batch_size=8,
)
"""
TINY_SENSORS = """
import torch
from toolwear.models.sensors import OUTPUT_COUNT
from toolwear.training.loop import LearningSchedule
from toolwear.training.sensors import SensorDesign

class Tiny(torch.nn.Linear):
    def forward(self, frames, context):
        return super().forward(frames.mean(dim=(2, 3)))

DESIGN = SensorDesign(
    build=lambda channels, context, recipe: Tiny(channels, OUTPUT_COUNT),
    schedule=lambda recipe: LearningSchedule(epochs=2, patience=2, learning_rate=0.01),
)
"""
PREDICT_WITHOUT_TRAINING = """
import sys
sys.modules.update({"torch": None, "toolwear.training.fit": None})
from toolwear_services.cli import main
main()
"""
HELP_WITH_A_NEW_ENTRY = """
import sys
sys.modules.update(torch=None, numpy=None)
from toolwear.training.networks import NETWORKS, NetworkEntry
NETWORKS.append(NetworkEntry("tiny", "sound", "tiny"))
from toolwear_services.cli import main
main(["train", "--help"])
"""


def run(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def add(tmp_path, monkeypatch):
    def add(stream, source):
        (tmp_path / f"tiny_{stream}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(networks, "NETWORKS", [*NETWORKS, NetworkEntry("tiny", stream, f"tiny_{stream}")])

    return add


@pytest.mark.parametrize(
    ("stream", "source", "folder"),
    [("sound", TINY_SOUND, sound_dataset), ("sensors", TINY_SENSORS, sensor_dataset)],
    ids=STREAMS,
)
def test_it_is_trained_saved_and_served_where_it_is_not_listed(add, tmp_path, stream, source, folder):
    add(stream, source)
    dataset = load_dataset(folder())
    rows = rows_of(dataset, progress=False)
    file = train_on(dataset, rows, TrainOptions("tiny", progress=False)).save(tmp_path)

    bundle = load_bundle(file)
    assert (bundle.card.model, bundle.streams) == ("tiny", (stream,))
    assert bundle.card.figures
    inferences = bundle.infer([row.features[0] for row in rows])
    assert all(one.wear_class if stream == "sound" else one.wear_um is not None for one in inferences)
    assert len(set(inferences)) > 1

    recording = dataset.folder / rows[-1].file
    lines = run(PREDICT_WITHOUT_TRAINING, "predict", file, recording, "--json").splitlines()
    assert json.loads(lines[0])["wear_class"] in WEAR_CLASSES


def test_the_errors_name_it_and_its_needs(add, tmp_path):
    add("sensors", TINY_SENSORS)
    with pytest.raises(ToolwearError, match=r"no model called 'tyni'.*tiny, tracker"):
        TrainOptions("tyni")
    with pytest.raises(ToolwearError, match="tiny needs sensor recordings"):
        train(load_dataset(values_dataset(tmp_path / "set")), TrainOptions("tiny", progress=False))


def test_the_help_offers_it_without_importing_numpy_or_torch():
    assert "|tiny|tracker]" in run(HELP_WITH_A_NEW_ENTRY)


def test_names_are_unique_and_each_stream_has_one_default():
    assert len(set(networks.model_names())) == len(NETWORKS) + 1
    assert Counter(entry.stream for entry in NETWORKS if entry.default) == Counter(STREAMS)


def test_a_graph_with_an_input_from_a_later_release_is_refused():
    graph = export_onnx(torch.nn.Linear(2, 4), {"wavelets": np.zeros((1, 2), np.float32)}, ["logits"])
    with pytest.raises(ToolwearError, match=r"needs the input 'wavelets'.*Upgrade"):
        SoundGraph(graph, ConditionRanges())
