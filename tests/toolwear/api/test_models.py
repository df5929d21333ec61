import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import toolwear
from tests.support.bundles import sensor_bundle, sensor_dataset, sound_bundle, sound_dataset
from toolwear_services.cli import main


def test_importing_toolwear_loads_no_other_library():
    script = (
        "import sys, toolwear; dir(toolwear); sys.exit('numpy' in sys.modules or 'msgspec' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_without_the_train_extra_a_model_predicts_and_training_names_the_remedy():
    script = f"""
import sys
sys.modules["torch"] = sys.modules["sklearn"] = None
import toolwear
assert toolwear.load_model({str(sensor_bundle())!r}).predict({str(sensor_dataset())!r})["wear_um"][0] > 0
toolwear.train({str(sensor_dataset())!r})
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ToolwearError" in ended.stderr and "pip install '.[train]'" in ended.stderr


def test_predict_gives_what_the_command_prints():
    table = toolwear.load_model(sensor_bundle()).predict(sensor_dataset())
    printed = CliRunner().invoke(main, ["predict", str(sensor_bundle()), str(sensor_dataset()), "--json"])
    lines = [json.loads(line) for line in printed.stdout.splitlines()]
    for name in ("tool", "wear_um", "wear_high_um", "chip"):
        assert table[name] == [line[name] for line in lines]
    assert pl.DataFrame(table)["drivers.cutting_time"][0] == lines[0]["drivers"]["cutting_time"]


def test_recordings_are_judged_window_by_window():
    recording = next(sound_dataset().rglob("*.wav"))
    table = toolwear.load_model(sound_bundle()).predict(recording, conditions={"spindle_rpm": 2400})
    assert (table["file"], table["start_s"]) == ([str(recording)], [0])
    assert table[f"class_probabilities.{table['wear_class'][0]}"][0] >= 0.25


def test_a_higher_limit_leaves_more_life():
    model, dataset = toolwear.load_model(sensor_bundle()), toolwear.load_dataset(sensor_dataset())
    young = dataset.subset(rows[0] for rows in dataset.by_tool().values())
    low, high = (model.remaining_life(young, limit_um=limit_um) for limit_um in (200, 300))
    assert low.keys() == dataset.by_tool().keys()
    assert all(0 < low[tool].median_min < high[tool].median_min for tool in low)


def test_a_simulated_model_forecasts_no_real_tool():
    real = replace(toolwear.load_dataset(sensor_dataset()), simulated=False)
    with pytest.raises(toolwear.ToolwearError, match="simulated data"):
        toolwear.load_model(sensor_bundle()).remaining_life(real)


def test_numpys_numbers_and_shuffled_rows_are_taken_as_meant():
    model, dataset = toolwear.load_model(sensor_bundle()), toolwear.load_dataset(sensor_dataset())
    (tool, rows), *_ = dataset.by_tool().items()
    meant = model.remaining_life(dataset.subset(rows[:4]), limit_um=300)[tool]
    given = model.remaining_life(dataset.subset(rows[3::-1]), limit_um=np.int64(300))[tool]
    assert given.median_min == meant.median_min > 0


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda data: toolwear.load_dataset(data, exclude="T9"), "no tool 'T9'"),
        (lambda data: toolwear.load_dataset(data / "nowhere"), "nowhere"),
        (lambda data: toolwear.load_model(data / "cuts.csv"), "not a toolwear model"),
        (lambda data: toolwear.train(data, model="cnn"), "compact-cnn"),
        (lambda data: toolwear.load_dataset(data).subset([0, 1]), "takes rows"),
        (lambda data: toolwear.train(None), "dataset=None"),
        (lambda data: toolwear.train(data, epochs=0), "epochs"),
        (lambda data: toolwear.train(data, seed=-1), "seed"),
        (lambda data: toolwear.evaluate(data, model="tracker", folds=0), "folds"),
        (lambda data: toolwear.backtest(data, late_cost_lives=float("nan")), "late"),
        (lambda data: toolwear.backtest(data, limits_um=-5), "limit"),
        (lambda data: toolwear.load_model(sensor_bundle()).predict(data / "nowhere.wav"), "No such file"),
        (
            lambda data: toolwear.load_model(sensor_bundle()).predict(data, conditions={"rpm": 1}),
            "spindle_rpm",
        ),
        (lambda data: toolwear.load_model(sensor_bundle()).remaining_life(data, limit_um=0), "limit_um"),
    ],
)
def test_a_slip_is_named(slip, cause):
    with pytest.raises(toolwear.ToolwearError, match=cause):
        slip(sensor_dataset())
