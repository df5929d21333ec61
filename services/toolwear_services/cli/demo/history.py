"""Plays a shift that has just ended through the real agent and planner service."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from toolwear.plant.file import Plant
from toolwear.simulation.machine import SimulatedMachine
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear.store.database import Database
from toolwear_services.cli.demo.shop import SEGMENT_S, fill_register, write_plant
from toolwear_services.cli.embedded import make_processor, open_database
from toolwear_services.planner.service import Planner

SHIFT = timedelta(hours=8)
SAMPLING = Sampling(sensors_every_s=SEGMENT_S, sound_every_s=1200, segment_s=SEGMENT_S)
_BATCH = 200


def play_last_shift(
    plant_file: Path, fleet: Sequence[SimulatedMachine], sampling: Sampling = SAMPLING
) -> tuple[Plant, Database]:
    """Writes the plant file, and leaves a schedule in the database beside it."""
    started = datetime.now(UTC).replace(microsecond=0) - SHIFT
    plant = write_plant(plant_file, fleet, started)
    database = open_database(plant)
    fill_register(plant, database, fleet, started)

    def play(machine: SimulatedMachine) -> None:
        processor = make_processor(plant, database)
        messages = machine_messages(machine, started, SHIFT.total_seconds(), sampling)
        while batch := list(itertools.islice(messages, _BATCH)):
            processor.process(batch)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(play, fleet))
    Planner(plant, database).cycle(replan=True)
    return plant, database
