import base64
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.bundles import sensor_dataset, values_dataset
from toolwear.datasets.dataset import DatasetRow, load_dataset
from toolwear.datasets.writing import write_dataset
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear_services.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def evaluate(*arguments):
    result = run("evaluate", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_held_out_rows_are_what_train_and_predict_give_without_that_tool(tmp_path):
    folder = values_dataset(tmp_path / "set")
    found = evaluate(folder)
    run("train", folder, "--exclude", "t2", "--out", tmp_path)
    lines = map(json.loads, run("predict", tmp_path, folder, "--json").stdout.splitlines())
    held_out, predicted = (
        [row["wear_um"] for row in rows if row["tool"] == "t2"] for rows in (found["rows"], lines)
    )
    assert held_out == predicted

    wear = found["wear"]
    errors = [row["wear_um"] - row["measured_um"] for row in found["rows"]]
    assert wear["model"]["rmse_um"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert wear["model"]["rmse_um"] < wear["counter_only"]["rmse_um"] and wear["sensor_gain"]["low_um"] > 0
    without, with_sensors = (
        min(one["rmse_um"] for one in wear[f"baselines_{kind}_sensors"].values())
        for kind in ("without", "with")
    )
    assert with_sensors < without
    assert (found["protocol"], wear["network_only"], found["chip"]) == ("leave one tool out", None, None)
    assert found["rows_without_estimate"] == 0


def test_the_report_stands_alone_and_a_tools_name_stays_text(tmp_path):
    name = "<b>[red]$\\x$"
    result = run(
        "evaluate", values_dataset(tmp_path / "set", name), "--folds", 2, "--report", tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"{name}0" in result.stdout and "counter only" in result.stdout
    assert "<b>" not in page and "&lt;b&gt;[red]" in page
    assert not re.search(r"<script|<link|https?:", page)
    images = [
        base64.b64decode(data).decode()
        for data in re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', page)
    ]
    assert len(images) == 4 and "&lt;b&gt;[red]$\\x$0" in images[1]


def test_one_tool_cannot_be_held_out(tmp_path):
    result = run("evaluate", values_dataset(tmp_path / "set"), *(f"--exclude=t{tool}" for tool in range(4)))
    assert result.exit_code == 1 and "at least two tools" in result.stderr


def test_the_sensor_studies_run():
    others = [f"--exclude={tool}" for tool in list(load_dataset(sensor_dataset()).by_tool())[2:]]
    small = "--model=mm-dl", "--epochs=1", "--set=folds=2", "--set=batch=2", "--set=width=4"
    names = "models", "models-by-conditions", "random-split", "missing", "paper-protocol"
    found = evaluate(sensor_dataset(), *others, *small, *(f"--study={name}" for name in names))
    models, by_conditions, split, missing, protocol = found["studies"]
    assert [line["name"] for line in models["lines"]] == [
        "Random forest",
        "XGBoost",
        "CNN",
        "CNN-LSTM",
        "Transformer",
        "MM-DL",
    ]
    assert len({line["rmse_um"] for line in models["lines"]}) == 6
    whole, (held_out, at_random) = models["lines"][-1], split["lines"]
    assert held_out["rmse_um"] == whole["rmse_um"] != at_random["rmse_um"]
    feeds = [
        one for one in by_conditions["lines"] if one["name"].startswith("feed") and "MM-DL" in one["name"]
    ]
    squares = sum(one["rows"] * one["rmse_um"] ** 2 for one in feeds)
    assert len(feeds) == 2 and squares == pytest.approx(whole["rows"] * whole["rmse_um"] ** 2)
    assert missing["lines"][0]["rmse_um"] == found["wear"]["model"]["rmse_um"] and len(missing["lines"]) == 6
    assert protocol["lines"] == [] and "Not run" in protocol["method"]
    assert found["simulated"] and "simulated" in found["notes"][0] and found["wear"]["network_only"]


def test_each_coolant_is_scored_seen_and_unseen(tmp_path):
    (study,) = evaluate(values_dataset(tmp_path / "set"), "--study=conditions", "--folds=3")["studies"]
    rows = {line["name"]: line["rows"] for line in study["lines"]}
    assert rows == {
        "coolant: wet": 36,
        "coolant: wet, unseen": 36,
        "coolant: dry": 24,
        "coolant: dry, unseen": 24,
    }


def test_a_tool_for_each_class_inflates_the_papers_split_and_gets_a_note(tmp_path):
    generator = np.random.default_rng(0)

    def rows():
        for name, hertz in (("fresh", 300), ("moderate", 900), ("worn", 2000)):
            for _ in range(4):
                samples = 0.2 * np.sin(2 * np.pi * hertz * np.arange(4000) / 8000) + generator.normal(
                    0, 0.02, 4000
                )
                yield (
                    DatasetRow(name, wear_class=name),
                    [Channel("mic", "sound", 8000, samples.astype(np.float32))],
                )

    write_dataset(tmp_path, rows(), name="three tools", channels=[ChannelSpec("mic", "sound")])
    found = evaluate(tmp_path, "--epochs=1", "--study=paper-protocol")
    random_split, held_out = found["studies"][0]["lines"]
    assert random_split["class_accuracy"] > 0.3 and held_out["class_accuracy"] == 0
    assert any(
        "Each of these classes comes from only one tool: fresh, moderate, worn" in note
        for note in found["notes"]
    )
