import json

import numpy as np
import pytest
from click.testing import CliRunner

from toolwear_services.cli import main


def write_set(folder, limit="wear_limit_um = 300"):
    """Eight tools whose lives differ widely, and whose force shows their wear."""
    random = np.random.default_rng(0)
    rows = ["tool,cutting_min,wear_um,force.rms"]
    for life_min in (40, 50, 60, 70, 80, 95, 110, 130):
        for age_min in range(4, int(1.3 * life_min), 4):
            wear_um = 300 * age_min / life_min
            rows.append(f"t{life_min},{age_min},{wear_um:.1f},{(200 + wear_um) * random.normal(1, 0.01):.1f}")
    (folder / "cuts.csv").write_text("\n".join([*rows, "unfinished,4,10,210"]))
    (folder / "dataset.toml").write_text(
        f'name = "made $up$"\n{limit}\n[[channels]]\nname = "force"\nmodality = "force"'
    )
    return str(folder)


def backtest(tmp_path, *arguments):
    return CliRunner().invoke(main, ["backtest", "--plot", str(tmp_path / "plot.png"), *arguments])


def test_signals_that_follow_wear_beat_the_counter(tmp_path):
    result = backtest(tmp_path, write_set(tmp_path), "--limit", "300", "--folds", "4", "--json")
    (at_limit,) = json.loads(result.stdout)["sets"][0]["limits"]
    comparison = at_limit["comparison"]
    assert at_limit["left_out"] == ["unfinished"]
    assert [tool["crossing_min"] for tool in comparison["tools"] if tool["tool"] == "t70"] == [
        pytest.approx(70, abs=0.1)
    ]
    assert comparison["saving"] > 0.25 and comparison["schedule"]["late"] <= comparison["counter"]["late"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_table_covers_several_limits(tmp_path):
    result = backtest(tmp_path, write_set(tmp_path), "--folds", "2")
    assert result.stdout.count("schedule  ") == 5 and "At 300 um: the schedule throws away" in result.stdout


@pytest.mark.parametrize(
    ("limit", "arguments", "cause"),
    [("", [], "--limit"), ("", ["--limit", "9000"], "reaches 9000"), ("", ["--plot", "plot.doc"], ".png")],
)
def test_what_cannot_be_backtested_is_refused_before_any_training(tmp_path, limit, arguments, cause):
    result = backtest(tmp_path, write_set(tmp_path, limit), *arguments)
    assert result.exit_code == 1 and cause in result.stderr
