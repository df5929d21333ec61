"""Simulated cutting that is the same however it is delivered, and what an undisturbed run makes of it."""

import itertools
import os
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import soundfile
import tomli_w

from tests.support.messages import count
from tests.support.waiting import wait_until
from toolwear.files.recordings.windows import stream_windows
from toolwear.messages.records import Window
from toolwear.plant.file import load_plant
from toolwear.signals.channels import ChannelSpec
from toolwear.simulation.machine import simulated_fleet
from toolwear.simulation.sensors import STANDARD_SENSORS
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear_services.cli.demo import BUNDLES
from toolwear_services.cli.embedded import make_processor, open_database
from toolwear_services.gateway.service import run_gateway
from toolwear_services.planner.service import Planner

CELLS = ("cell-1", "cell-2")
RECORDING_S = 2
_FORCES = tuple(sensor for sensor in STANDARD_SENSORS if sensor.modality == "force")
_SPECS = [ChannelSpec(each.name, "force", column=column) for column, each in enumerate(_FORCES, 1)]
_HISTORY = timedelta(days=2)


class Workload:
    """Cells drop recordings into folders that a real gateway watches. Mills come as finished messages."""

    def __init__(self, folder, seed, mills):
        self._folder = folder
        self.recordings = self._recorded_windows = 0
        self.messages = []  # of the mills, so far
        self.shortfall = {}
        start = datetime.now(UTC).replace(microsecond=0) - _HISTORY
        fleet = simulated_fleet(mills + len(CELLS), seed)
        self.mills = [machine.name for machine in fleet[:mills]]

        def played(machine, sampling):
            return machine_messages(machine, start, _HISTORY.total_seconds(), sampling)

        self._histories = [played(machine, Sampling(sensors_every_s=30)) for machine in fleet[:mills]]
        forces = Sampling(sensors_every_s=10, sound_every_s=None, sensors=_FORCES)
        self._windows = [
            (m for m in played(machine, forces) if isinstance(m, Window)) for machine in fleet[mills:]
        ]
        for cell in CELLS:
            (folder / cell).mkdir()

    def write_plant(self, name, **settings):
        """With a data folder of its own."""
        channels = [
            {"name": sensor.name, "modality": "force", "column": column, "scale": sensor.full_scale}
            for column, sensor in enumerate(_FORCES, 1)
        ]
        common = {"simulated": True, "models": [str(path) for path in BUNDLES.values()]}
        cells = [
            {
                "name": cell,
                "tool": "1",
                "cutting": {"channel": "force_x", "above": 0.01},
                "sources": [{"kind": "folder", "path": cell, "settle_s": 0.2, "channels": channels}],
            }
            for cell in CELLS
        ]
        plant = {
            "data_folder": name,
            "planner": {"cycle_s": 1},
            "console": {"port": 0},
            "tool_types": [{"name": "end mill", "nominal_life_min": 60, "pockets": ["*"]}],
            "machines": [common | machine for machine in (*cells, *({"name": m} for m in self.mills))],
        }
        (self._folder / f"{name}.toml").write_text(tomli_w.dumps(plant | settings))
        return self._folder / f"{name}.toml"

    def record(self):
        """One more recording from each cell."""
        for cell, windows in zip(CELLS, self._windows, strict=True):
            seconds = [np.stack([c.samples for c in next(windows).channels], 1) for _ in range(RECORDING_S)]
            partial_file = self._folder / cell / f"{self.recordings}.part"
            soundfile.write(partial_file, np.concatenate(seconds), int(_FORCES[0].rate_hz), format="WAV")
            os.utime(partial_file, (time.time() - 1,) * 2)
            partial_file.replace(partial_file.with_suffix(".wav"))
            self.recordings += 1
            self._recorded_windows += len(list(stream_windows(partial_file.with_suffix(".wav"), _SPECS)))

    def next_messages(self, of_each_mill):
        messages = [m for history in self._histories for m in itertools.islice(history, of_each_mill)]
        self.messages += messages
        return messages

    def is_stored_in(self, database):
        windows = sum(isinstance(message, Window) for message in self.messages)
        expected = {
            "machine_events WHERE machine LIKE 'cell%' AND kind = 'stretch'": self.recordings,
            "windows WHERE machine LIKE 'cell%'": self._recorded_windows,
            "machine_events WHERE machine LIKE 'mill%'": len(self.messages) - windows,
            "windows WHERE machine LIKE 'mill%'": windows,
        }
        self.shortfall = {what: number - count(database, what) for what, number in expected.items()}
        return not any(self.shortfall.values())

    def undisturbed(self):
        """The same recordings and messages, once and in order, in this process and on SQLite."""
        plant, stop = load_plant(self.write_plant("undisturbed")), threading.Event()
        database = open_database(plant)
        processor = make_processor(plant, database)
        for first in range(0, len(self.messages), 200):
            processor.process(self.messages[first : first + 200])
        gateway = threading.Thread(target=run_gateway, args=(plant, processor, stop))
        gateway.start()
        try:
            wait_until(lambda: self.is_stored_in(database), 240, lambda: self.shortfall)
        finally:
            stop.set()
            gateway.join()
        Planner(plant, database).cycle(datetime.now(UTC) + timedelta(minutes=5))
        return closing(database)
