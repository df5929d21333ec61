"""A recorded tool, through every process, comes out as `toolwear predict` says."""

import json

import pytest
from click.testing import CliRunner

from tests.support.bundles import sensor_bundle, sensor_dataset, sound_bundle, sound_dataset
from tests.support.messages import count, rows
from tests.support.plants import write_plant
from toolwear.datasets.dataset import load_dataset
from toolwear.store.database import Database
from toolwear_services.cli import main

CURVE = "SELECT wear_um, wear_low_um, wear_high_um FROM wear_curve ORDER BY time"
CLASSES = "SELECT wear_class FROM readings ORDER BY time"


def toolwear(*arguments, **env):
    result = CliRunner(env=env).invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def predictions(bundle, dataset, tool):
    lines = map(json.loads, toolwear("predict", bundle, dataset, "--json").splitlines())
    return [line for line in lines if line["tool"] == tool]


def test_kafka_the_embedded_run_and_predict_give_one_curve(
    tmp_path, kafka, timescale_url, timescale_database, spawn
):
    tool = load_dataset(sensor_dataset()).rows[0].tool
    predicted = predictions(sensor_bundle(), sensor_dataset(), tool)
    curve = [pytest.approx((p["wear_um"], p["wear_low_um"], p["wear_high_um"]), abs=0.06) for p in predicted]
    plant_file = write_plant(tmp_path, kafka, [sensor_bundle()])
    fleet = {"TOOLWEAR_DATABASE_URL": timescale_url}

    # The gateway starts first: it has to make the topics.
    spawn("replay", sensor_dataset(), plant_file, "--tool", tool).finish()
    agent, planner = spawn("agent", plant_file, env=fleet), spawn("planner", plant_file, env=fleet)
    agent.wait_for(lambda: count(timescale_database, "machine_events WHERE kind = 'stretch'") == len(curve))
    planner.wait_for(lambda: rows(timescale_database, CURVE) == curve)
    planner.terminate()
    planner.finish()
    assert tool in toolwear("planner", plant_file, "--once", **fleet)
    assert count(timescale_database, "schedule") >= 1

    toolwear("replay", sensor_dataset(), plant_file, "--tool", tool, "--embedded")
    assert rows(Database(f"sqlite:///{tmp_path}/toolwear-data/toolwear.db"), CURVE) == curve


def test_sound_gets_the_same_classes_through_kafka(tmp_path, kafka, timescale_url, timescale_database, spawn):
    tool = load_dataset(sound_dataset()).rows[0].tool
    classes = [(line["wear_class"],) for line in predictions(sound_bundle(), sound_dataset(), tool)]
    plant_file = write_plant(tmp_path, kafka, [sound_bundle()])

    agent = spawn("agent", plant_file, env={"TOOLWEAR_DATABASE_URL": timescale_url})
    toolwear("replay", sound_dataset(), plant_file, "--tool", tool)
    agent.wait_for(lambda: count(timescale_database, "readings") == len(classes))
    assert rows(timescale_database, CLASSES) == classes
