"""A data set in which nobody measured wear: each tool has only its end."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from toolwear_services.cli import main

LIVES = {"a": 20, "b": 26, "c": 33, "d": 41, "e": 52, "f": 64}


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.fixture
def folder(tmp_path):
    random, rows = np.random.default_rng(0), ["tool,cutting_min,ended,drive.mean"]
    for tool, life, cuts, reason in [
        *((t, n, n, "worn") for t, n in LIVES.items()),
        ("g", 50, 15, "scheduled"),
    ]:
        for cut in range(1, cuts + 1):
            load = (100 + 60 * cut / life) * random.normal(1, 0.01)
            rows.append(f"{tool},{cut},{reason * (cut == cuts)},{load:.1f}")
    (tmp_path / "cuts.csv").write_text("\n".join(rows))
    (tmp_path / "dataset.toml").write_text(
        '[[channels]]\nname = "drive"\nmodality = "current"\nkind = "level"'
    )
    return tmp_path


def test_a_model_advises_without_micrometres_or_a_limit(folder):
    summary = run("train", folder, "--exclude", "d", "--out", folder)
    assert (
        "worn out: 5. Tools that came out earlier: 1." in summary and "remaining life and advice" in summary
    )
    lines = map(json.loads, run("predict", folder / "model.toolwear", folder, "--json").splitlines())
    own = [line for line in lines if line["tool"] == "d"]
    assert {line["wear_um"] for line in own} == {None} and not own[-1]["flags"]
    assert own[-1]["drivers"]["drive"] > 0
    assert 0.6 * 41 < next(line["cutting_min"] for line in own if line["advice"] == "change") < 41


def test_evaluate_scores_the_remaining_life_beside_a_counter(folder):
    found = json.loads(run("evaluate", folder, "--folds", 3, "--json", "--report", folder / "report.html"))
    life = found["remaining_life"]
    assert (found["wear"], life["tools"], life["left_out"]) == (None, 6, ["g"])
    assert life["model"]["error"] < life["counter"]["error"]
    assert "Remaining life" in (folder / "report.html").read_text()


def test_the_backtest_names_a_censored_life_and_scores_the_rest(folder):
    arguments = "backtest", folder, "--folds", 3, "--at-row-ends", "--plot", folder / "plot.png"
    (at_limit,) = json.loads(run(*arguments, "--json"))["sets"][0]["limits"]
    comparison = at_limit["comparison"]
    assert (at_limit["limit_um"], at_limit["left_out"]) == (None, ["g"])
    assert {tool["tool"]: tool["crossing_min"] for tool in comparison["tools"]} == LIVES
    assert (
        max(comparison[rule]["cost_lives"] for rule in ("schedule", "load_limit"))
        < comparison["counter"]["cost_lives"]
    )


def test_a_gauge_reading_is_used_with_a_limit_and_is_said_to_be_unused_without(folder):
    run("train", folder, "--model", "tracker", "--out", folder)
    (folder / "cuts.csv").write_text("tool,cutting_min,gauge_um,drive.mean\nnew,2,199,100")
    arguments = ["predict", str(folder / "model.toolwear"), str(folder), "--json"]
    result = CliRunner().invoke(main, arguments)
    assert "gauge_unused" in json.loads(result.stdout)["flags"] and "wear_limit_um" in result.stderr

    settings = folder / "dataset.toml"
    settings.write_text(f"wear_limit_um = 200\n{settings.read_text()}")
    line = json.loads(run(*arguments))
    assert (line["wear_um"], line["advice"]) == (pytest.approx(199, rel=0.05), "change")
    assert "gauge_unused" not in line["flags"]


def test_evaluate_says_why_censored_lives_give_no_figures(folder):
    cuts = folder / "cuts.csv"
    cuts.write_text(cuts.read_text().replace("worn", "scheduled"))
    notes = " ".join(json.loads(run("evaluate", folder, "--folds", 2, "--json"))["notes"])
    assert "Nothing could be scored" in notes and "These figures" not in notes
