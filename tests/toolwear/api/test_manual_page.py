"""Runs docs/data-science/python.md from top to bottom, and the examples of release 0.1.0's manual."""

import re
import shlex
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from toolwear_services.cli import main


@pytest.fixture(scope="module")
def page(pytestconfig, tmp_path_factory):
    """The page's variables, in the folder in which it ran."""
    text = (pytestconfig.rootpath / "docs/data-science/python.md").read_text("utf-8")
    variables = {}
    with chdir(tmp_path_factory.mktemp("page")):
        for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", text):
            if language == "python":
                exec(block, variables)
            elif language == "toml":
                Path("plant.toml").write_text(block)
            else:
                result = CliRunner().invoke(main, shlex.split(block)[1:])
                assert result.exit_code == 0, result.output
        yield variables


def test_the_held_out_tool_is_followed(page):
    true_um = np.array([row.wear_um for row in page["rows"]])
    assert np.corrcoef(page["estimates"]["wear_um"], true_um)[0, 1] > 0.9
    assert 0 < page["life"].low_min < page["life"].median_min < page["life"].high_min


def test_the_model_is_judged_on_every_tool(page):
    assert page["evaluation"].tools == 6 and 0 < page["evaluation"].wear.model.rmse_um < 150
    assert len(page["comparison"].tools) > 3


def test_the_plant_holds_the_replayed_life(page):
    rows, segments = page["rows"], page["segments"]
    assert segments["age_min"].to_list() == pytest.approx([row.cutting_min for row in rows], abs=0.01)
    assert segments["wear_um"][0] == pytest.approx(page["estimates"]["wear_um"][0], abs=0.5)
    measured = page["plant"].measurements()
    assert (len(measured["wear_um"]), measured["wear_um"][-1]) == (3, rows[-1].wear_um)


def test_the_names_that_the_first_release_showed_still_work(page):
    from toolwear.datasets.dataset import load_dataset
    from toolwear.models.bundle import load_bundle
    from toolwear.simulation.load import load_windows

    tracker = load_bundle(Path("model.toolwear")).tracker
    life = tracker.remaining_life(page["state"], limit_um=300)
    low, _, high = tracker.remaining_min(page["state"], limit_um=300)[[2, 25, 47]]
    assert (low, high) == pytest.approx((life.low_min, life.high_min))
    assert len(load_dataset(Path("trial")).by_tool()) == 6
    assert next(iter(page["machine"].visits())).start_s == 0 and callable(load_windows)
    assert page["messages"] and all(wear_um > 0 for wear_um in page["true_wear_um"].values())
