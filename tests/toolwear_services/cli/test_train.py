import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.bundles import sensor_bundle, sound_bundle, values_dataset
from toolwear.datasets.dataset import DatasetRow
from toolwear.datasets.writing import write_dataset
from toolwear.models.bundle import load_bundle
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.cli import main


def train(*arguments):
    return CliRunner().invoke(main, ["train", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def both_streams(tmp_path_factory):
    specs = ChannelSpec("mic", "sound"), ChannelSpec("force", "force", rate_hz=2500)
    generator = np.random.default_rng(0)

    def rows():
        for tool in "ab":
            for minute in range(1, 7):
                noise = generator.normal(0, 0.02 * minute, 8000).astype(np.float32)
                channels = [
                    Channel("mic", "sound", 8000, noise),
                    Channel("force", "force", 2500, noise[:2500]),
                ]
                yield DatasetRow(tool, cutting_min=minute, wear_um=60 * minute), channels

    return write_dataset(tmp_path_factory.mktemp("both"), rows(), name="both", channels=specs).folder


def test_the_default_suits_the_data(tmp_path):
    assert load_bundle(sensor_bundle()).card.model == "mm-dl + tracker"
    assert load_bundle(sound_bundle()).card.model.startswith("compact-cnn")
    result = train(values_dataset(tmp_path / "set"), "--out", tmp_path, "--exclude", "t0")
    bundle = load_bundle(tmp_path)
    assert (bundle.card.model, bundle.card.tools) == ("tracker", ("t1", "t2", "t3", "t4"))
    assert bundle.version in result.stdout


def test_both_streams_get_both_networks(both_streams, tmp_path):
    train(both_streams, "--out", tmp_path, "--epochs", 1)
    bundle = load_bundle(tmp_path)
    assert (bundle.card.model, bundle.streams) == ("compact-cnn + mm-dl + tracker", ("sound", "sensors"))


def test_a_named_network_is_trained_alone_and_a_seed_repeats_it(both_streams, tmp_path):
    for name in "ab":
        train(both_streams, "--out", tmp_path / name, "--model", "mm-dl", "--epochs", 1, "--set", "width=8")
    bundle = load_bundle(tmp_path / "a")
    assert (bundle.tracker, bundle.streams) == (None, ("sensors",))
    assert bundle.version == load_bundle(tmp_path / "b").version


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--exclude", "t9"], "has no tool 't9'"),
        (["--model", "mm-dl"], "needs sensor recordings"),
        (["--model", "paper-cnn"], "needs sound recordings"),
        (["--split", "paper"], "is for sound"),
        (["--set", "depth=3"], "there is no 'depth'"),
        (["--set", "width=33"], "multiple of attention_heads"),
        (["--rpm", "5"], "spindle_rpm of 5"),
    ],
)
def test_a_wrong_request_names_its_cause_and_writes_nothing(tmp_path, options, cause):
    result = train(values_dataset(tmp_path / "set"), "--out", tmp_path / "model", *options)
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("wear_per_min", [0, 0.05])
def test_wear_in_millimetres_or_all_zeros_gives_no_model_that_calls_every_tool_new(tmp_path, wear_per_min):
    rows = [
        (DatasetRow(tool, cutting_min=minute, wear_um=wear_per_min * minute), [])
        for tool in "ab"
        for minute in range(9)
    ]
    folder = write_dataset(tmp_path / "set", rows, name="mm", channels=[], wear_limit_um=300).folder
    result = train(folder, "--out", tmp_path / "model")
    assert result.exit_code == 1 and "0.25 mm is 250" in result.stderr
