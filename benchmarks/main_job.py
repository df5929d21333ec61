"""Real recordings through a gateway process, Kafka, a Faust worker, TimescaleDB and the planner.

python -m benchmarks.main_job DATA   (a folder that holds the data sets nasa and pick_sound)
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from infra.servers import kafka_server, timescale_server
from tests.support.messages import count, rows
from tests.support.plants import write_plant
from tests.support.processes import Service
from toolwear.datasets.dataset import load_dataset
from toolwear.store.database import Database

CURVE = "SELECT wear_um, wear_low_um, wear_high_um FROM wear_curve ORDER BY time"
TOOL, SOUND_TOOL = "case11", "worn_tip"


def toolwear(*arguments, env=None):
    command = [sys.executable, "-m", "toolwear_services.cli", *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | (env or {}), stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def predicted(model, dataset, tool):
    lines = map(json.loads, toolwear("predict", model, dataset, "--json").splitlines())
    return [line for line in lines if line["tool"] == tool]


@contextmanager
def through_kafka(servers, model, dataset, tool):
    """Gives the database, the plant file and the printed schedule, once all is stored."""
    kafka, timescale = servers
    env = {"TOOLWEAR_DATABASE_URL": timescale.url(timescale.create_database())}
    plant_file = write_plant(model.with_suffix(".plant"), kafka.settings(), [model])
    played = toolwear("replay", dataset, plant_file, "--tool", tool)
    print(played, end="")
    segments, windows = int(played.split()[1]), int(played.split()[-2])
    database = Database(env["TOOLWEAR_DATABASE_URL"])
    database.migrate()
    agent = Service(["agent", plant_file], model.with_suffix(".log"), env)
    try:
        agent.wait_for(lambda: count(database, "readings") == windows)
        agent.wait_for(lambda: count(database, "machine_events WHERE kind = 'stretch'") == segments)
        yield database, plant_file, toolwear("planner", plant_file, "--once", env=env)
    finally:
        agent.kill()
        database.close()


def wear(servers, dataset, folder):
    model = folder / "nasa.toolwear"
    toolwear("train", dataset, "--exclude", TOOL, "--out", model)
    lines = predicted(model, dataset, TOOL)
    curve = np.array([[line[name] for name in ("wear_um", "wear_low_um", "wear_high_um")] for line in lines])
    with through_kafka(servers, model, dataset, TOOL) as (database, plant_file, schedule):
        stored = np.array(rows(database, CURVE))
    toolwear("replay", dataset, plant_file, "--tool", TOOL, "--embedded")
    embedded = np.array(rows(Database(f"sqlite:///{plant_file.parent}/toolwear-data/toolwear.db"), CURVE))
    measured = np.array([row.wear_um for row in load_dataset(dataset).rows if row.tool == TOOL], dtype=float)
    print(f"{len(stored)} points stored; RMSE {np.nanmean((stored[:, 0] - measured) ** 2) ** 0.5:.0f} um")
    print(f"Largest difference from the embedded run: {np.abs(stored - embedded).max():.2g} um")
    print(f"Largest difference from predict, which rounds: {np.abs(stored - curve).max():.2g} um")
    print(schedule)


def sound(servers, dataset, folder):
    for name in ("compact-cnn", "paper-cnn"):
        model = folder / f"{name}.toolwear"
        toolwear("train", dataset, "--model", name, "--epochs", 3, "--out", model)
        classes = [line["wear_class"] for line in predicted(model, dataset, SOUND_TOOL)]
        with through_kafka(servers, model, dataset, SOUND_TOOL) as (database, _, _):
            stored = [name for (name,) in rows(database, "SELECT sound_class FROM wear_curve ORDER BY time")]
        alike = sum(one == other for one, other in zip(classes, stored, strict=True))
        print(f"{name}: {alike} of {len(stored)} stored classes equal predict's: {sorted(set(stored))}")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    with kafka_server() as kafka, timescale_server() as timescale, tempfile.TemporaryDirectory() as scratch:
        wear((kafka, timescale), data / "nasa", Path(scratch))
        sound((kafka, timescale), data / "pick_sound", Path(scratch))
