from collections import Counter

import pytest
import soundfile
from click.testing import CliRunner

from toolwear.core.vocabulary import MODALITIES, WEAR_CLASSES
from toolwear.datasets.dataset import load_dataset
from toolwear.datasets.recordings import read_row_channels
from toolwear.simulation.trials import WearTrial
from toolwear_services.cli import main


def simulate(folder, *options):
    return CliRunner().invoke(main, ["simulate", str(folder), *options])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_each_tool_of_a_sound_set_passes_through_every_class(tmp_path):
    assert simulate(tmp_path, "--kind", "sound", "--tools", "2").exit_code == 0
    dataset = load_dataset(tmp_path)
    assert dataset.simulated and len({row.conditions.spindle_rpm for row in dataset.rows}) == 2
    for rows in dataset.by_tool().values():
        assert Counter(row.wear_class for row in rows) == dict.fromkeys(WEAR_CLASSES, 4)
        cutting = [WEAR_CLASSES.index(row.wear_class) for row in rows if row.wear_class != "idle"]
        assert cutting == sorted(cutting)
    clip = soundfile.info(tmp_path / dataset.rows[0].file)
    assert (clip.samplerate, clip.duration, clip.subtype) == (48_000, 10, "PCM_16")


def test_a_sensor_set_has_five_modalities_and_tools_that_pass_their_limit(tmp_path):
    assert simulate(tmp_path, "--kind", "sensors", "--tools", "3").exit_code == 0
    dataset = load_dataset(tmp_path)
    channels = read_row_channels(dataset, dataset.rows[0])
    assert {channel.modality for channel in channels} == set(MODALITIES) - {"sound"}
    assert len({channel.rate_hz for channel in channels}) == 5
    assert {row.conditions.coolant for row in dataset.rows} == {"wet", "dry"}
    assert all(row.chip for row in dataset.rows)
    for rows in dataset.by_tool().values():
        assert rows[0].wear_um < 30 and rows[-1].wear_um > dataset.wear_limit_um


def test_a_change_of_operation_moves_the_load_more_than_a_whole_life_of_wear():
    force_n = {}
    for row, channels in WearTrial(0, seed=0).recordings("sensors"):
        force_n.setdefault(row.operation, []).append(channels[1].values().mean())
    assert force_n["rough"][0] > 1.5 * force_n["finish"][-1]


def test_the_seed_alone_decides_the_files(tmp_path):
    for name, seed in (("first", "7"), ("again", "7"), ("other", "8")):
        simulate(tmp_path / name, "--tools", "1", "--seed", seed)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


@pytest.mark.parametrize("out", [".", "cuts.csv"])
def test_a_users_files_are_never_overwritten(tmp_path, out):
    (tmp_path / "cuts.csv").write_text("mine")
    result = simulate(tmp_path / out, "--tools", "1")
    assert result.exit_code == 1 and str(tmp_path) in result.stderr
    assert list(contents(tmp_path).values()) == [b"mine"]
