import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import toolwear
from toolwear_services.cli import main


def write_set(folder, limit="wear_limit_um = 300"):
    """Eight tools whose lives differ widely, and whose force shows their wear."""
    random = np.random.default_rng(0)
    rows = ["tool,machine,cutting_min,wear_um,force.rms"]
    for life_min in (40, 50, 60, 70, 80, 95, 110, 130):
        for age_min in range(4, int(1.3 * life_min), 4):
            wear_um = 300 * age_min / life_min
            force = (200 + wear_um) * random.normal(1, 0.01)
            rows.append(f"t{life_min},m{life_min % 20},{age_min},{wear_um:.1f},{force:.1f}")
    (folder / "cuts.csv").write_text("\n".join([*rows, "unfinished,m0,4,10,210"]))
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


@pytest.mark.parametrize("check_cost", [None, 0.002])
def test_changes_at_row_ends_are_those_that_predict_advises(tmp_path, check_cost):
    dataset = toolwear.load_dataset(write_set(tmp_path), without_channels="force")
    costs = {"late_cost_lives": 3, "check_cost_lives": check_cost}
    quick = {"model": "tracker", "progress": False}
    report = toolwear.backtest(
        dataset, at_row_ends=True, limits_um=300, hold_out="machines", **costs, **quick
    )
    comparison = report.sets[0].comparison
    assert comparison.load_limit is None and bool(comparison.schedule.checks) == bool(check_cost)
    model = toolwear.train(dataset.subset(row for row in dataset.rows if row.machine != "m10"), **quick)
    held_out = [one for one in comparison.tools if dataset.by_tool()[one.tool][0].machine == "m10"]
    assert len(held_out) == 4
    for outcome in held_out:
        rows = dataset.by_tool()[outcome.tool]
        while True:
            advice = model.predict(dataset.subset(rows), **costs)["advice"]
            place = next(place for place, word in enumerate(advice) if word != "keep")
            if advice[place] == "change":
                break
            rows[place] = replace(rows[place], gauge_um=rows[place].wear_um)
        assert outcome.schedule_change_min == rows[place].cutting_min
        assert outcome.checks == sum(row.gauge_um is not None for row in rows)


@pytest.mark.parametrize(
    ("limit", "arguments", "cause"),
    [
        ("", [], "--limit"),
        ("", ["--limit", "9000"], "reaches 9000"),
        ("wear_limit_um = 300", ["--without-channel", "sound"], "no channel"),
        ("", ["--plot", "plot.doc"], ".png"),
    ],
)
def test_what_cannot_be_backtested_is_refused_before_any_training(tmp_path, limit, arguments, cause):
    result = backtest(tmp_path, write_set(tmp_path, limit), *arguments)
    assert result.exit_code == 1 and cause in result.stderr
