import json

import numpy as np
from click.testing import CliRunner

from tests.support.recordings import write_recording
from toolwear_services.cli import main


def dataset(*arguments):
    return CliRunner().invoke(main, ["dataset", *map(str, arguments)])


def test_import_then_check_then_lose_a_file(tmp_path):
    for seed, name in enumerate(("new", "B")):
        (tmp_path / name).mkdir()
        path = write_recording(
            tmp_path / name / "1.wav", np.random.default_rng(seed).normal(0, 0.1, (99, 1)), 8000
        )
    assert dataset("import", tmp_path, tmp_path / "set", "--class", "B=blunt").exit_code == 2
    assert "2 rows" in dataset("import", tmp_path, tmp_path / "set", "--class", "B=Worn").stdout
    assert dataset("columns", path).stdout.split() == ["1", "8000", "Hz"]
    valid = dataset("check", tmp_path / "set")
    assert (valid.exit_code, valid.stdout.splitlines()[-1]) == (0, "No errors.")

    path.unlink()
    broken = dataset("check", tmp_path / "set", "--json")
    (error,) = json.loads(broken.stdout)["errors"]
    assert broken.exit_code == 1
    assert "No such file" in error


def test_a_folder_that_is_no_data_set_gets_the_remedy(tmp_path):
    assert "toolwear dataset import" in dataset("check", tmp_path).stdout
    assert "write a dataset.toml" in dataset("import", tmp_path, tmp_path / "out").stderr
