"""Simulated cutting that is the same however it is delivered, and what an undisturbed run makes of it."""

import itertools
import os
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import methodcaller

import numpy as np
import soundfile
import tomli_w

from tests.support.faults.live import LIVE, POCKETS, LiveMachine
from tests.support.messages import count
from tests.support.waiting import wait_until
from toolwear.files.recordings.windows import stream_windows
from toolwear.messages.records import Window
from toolwear.plant.file import load_plant
from toolwear.shop.register.actions import Register
from toolwear.signals.channels import ChannelSpec
from toolwear.simulation.machine import simulated_fleet
from toolwear.simulation.sensors import STANDARD_SENSORS
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear.store.watches import live_watches
from toolwear_services.cli.demo import BUNDLES
from toolwear_services.cli.embedded import make_processor, open_database
from toolwear_services.gateway.service import run_gateway
from toolwear_services.planner.service import Planner

CELLS = ("cell-1", "cell-2")
RECORDING_S = 2
FEWEST_RECORDINGS = 6  # that raise each cell's alert
_BREAKS_AT = 4
_ENTRY_EVERY = 3  # recordings
_PAUSE_S = 0.2
_LONG_PAUSE_S = 2.0  # where two clocks meet, which a busy computer compares less exactly
_FORCES = tuple(sensor for sensor in STANDARD_SENSORS if sensor.modality == "force")
_SPECS = [ChannelSpec(each.name, "force", column=column) for column, each in enumerate(_FORCES, 1)]
_HISTORY = timedelta(days=2)


class Workload:
    """Cells drop recordings into folders, and a controller cuts, for a real gateway. Mills come as messages.

    By the true clock, a person measures the first cell's tool as worn, replaces it, and so on. The second
    cell's tool breaks.
    """

    def __init__(self, folder, seed, mills, stack):
        self._folder = folder
        self.live = LiveMachine(stack)
        self.recordings = self._recorded_windows = 0
        self._written_s = {}  # of each recording, by the true clock
        self._last_written_s = 0
        self.messages = []  # of the mills, so far
        mount = partial(methodcaller, "mount", LIVE, age_min=0, time=datetime.now(UTC))
        self.entries = [mount(pocket) for pocket in POCKETS]  # the person's, so far
        self.shortfall = {}
        start = datetime.now(UTC).replace(microsecond=0) - _HISTORY
        fleet = simulated_fleet(mills, seed)
        self.mills = [machine.name for machine in fleet]
        sampling = Sampling(sensors_every_s=30)
        self._histories = [machine_messages(m, start, _HISTORY.total_seconds(), sampling) for m in fleet]
        self._samples = [_samples(breaks_at=np.inf), _samples(_BREAKS_AT)]
        for cell in CELLS:
            (folder / cell).mkdir()
        self.plant = load_plant(self.write_plant("undisturbed"))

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
        served = [*CELLS, *self.mills]
        live = {"name": LIVE, "controller": self.live.settings, "models": []}
        lasting = {"name": "face mill", "nominal_life_min": 1e6, "pockets": ["*"], "machines": [LIVE]}
        usual = {"name": "end mill", "nominal_life_min": 60, "pockets": ["*"], "machines": served}
        plant = {
            "gateway": {"heartbeat_s": 1},
            "data_folder": name,
            "planner": {"cycle_s": 1},
            "console": {"port": 0},
            "tool_types": [lasting, usual],
            "machines": [common | machine for machine in (*cells, live, *({"name": m} for m in self.mills))],
        }
        (self._folder / f"{name}.toml").write_text(tomli_w.dumps(plant | settings))
        return self._folder / f"{name}.toml"

    def await_next_recording(self, long_pause=False):
        """Until it can have been cut, and has lain for a second."""
        pause_s = _LONG_PAUSE_S if long_pause or not self.recordings % _ENTRY_EVERY else _PAUSE_S
        time.sleep(max(self._last_written_s + pause_s + RECORDING_S + 1 - time.time(), 0))

    def record(self, clock_ahead_s=0):
        """One more recording from each cell."""
        self.await_next_recording()
        written_s = time.time() - 1
        if self.recordings and not self.recordings % _ENTRY_EVERY:
            between = datetime.fromtimestamp((self._last_written_s + written_s - RECORDING_S) / 2, UTC)
            measure = methodcaller("measure", CELLS[0], "1", 340, between, confirmed=True)
            change = methodcaller("change", CELLS[0], "1", reason="worn", time=between)
            self.entries.append(measure if self.recordings // _ENTRY_EVERY % 2 else change)
        self._last_written_s = written_s
        for cell, samples in zip(CELLS, self._samples, strict=True):
            partial_file = self._folder / cell / f"{self.recordings}.part"
            soundfile.write(partial_file, next(samples), int(_FORCES[0].rate_hz), format="WAV")
            os.utime(partial_file, (written_s + clock_ahead_s,) * 2)
            file = partial_file.replace(partial_file.with_suffix(".wav"))
            self._written_s[file] = written_s
            self._recorded_windows += len(list(stream_windows(file, _SPECS)))
        self.recordings += 1

    def enter(self, database, entry):
        entry(Register(self.plant, database, "ann"))

    def next_messages(self, of_each_mill):
        messages = [m for history in self._histories for m in itertools.islice(history, of_each_mill)]
        self.messages += messages
        return messages

    def is_stored_in(self, database):
        windows = sum(isinstance(message, Window) for message in self.messages)
        expected = {
            "machine_events WHERE machine LIKE 'cell%' AND kind = 'stretch'": self.recordings * len(CELLS),
            "windows WHERE machine LIKE 'cell%'": self._recorded_windows,
            "machine_events WHERE machine LIKE 'mill%'": len(self.messages) - windows,
            "windows WHERE machine LIKE 'mill%'": windows,
        }
        self.shortfall = {what: number - count(database, what) for what, number in expected.items()}
        return not any(self.shortfall.values())

    def live_is_seen_in(self, database):
        """As it is now, by a gateway that has delivered all that it saw before."""
        with database.read() as connection:
            watches = live_watches(connection, [LIVE], datetime.fromtimestamp(self.live.changed_s + 1, UTC))
        return any(watch.sight == "tool" for watch in watches.get(LIVE, ()))

    def undisturbed(self):
        """The same recordings and messages, once and in order, by a true clock, in this process."""
        for file, written_s in self._written_s.items():
            os.utime(file, (written_s,) * 2)
        plant, stop = self.plant, threading.Event()
        database = open_database(plant)
        processor = make_processor(plant, database)
        messages = [*self.messages, *self.live.undisturbed_messages(plant)]
        for first in range(0, len(messages), 200):
            processor.process(messages[first : first + 200])
        gateway = threading.Thread(target=run_gateway, args=(plant, processor, stop, CELLS))
        gateway.start()
        try:
            wait_until(lambda: self.is_stored_in(database), 240, lambda: self.shortfall)
        finally:
            stop.set()
            gateway.join()
        Planner(plant, database).cycle()
        for entry in self.entries:
            self.enter(database, entry)
        return closing(database)


def _samples(breaks_at):
    """Of one cut, again and again. It is the same with every seed, since the alerts depend on it."""
    machine = simulated_fleet(1)[0]
    cut = next(each for each in machine.visits() if each.is_cutting and each.step.toolpath.cutting_s > 20)
    start_s = cut.start_s + cut.step.toolpath.time_after(5)
    for number in itertools.count():
        broken = number >= breaks_at
        tool = replace(cut.tool, life_used=0.3, breaks_at=0 if broken else np.inf)
        now = replace(cut, tool=tool, hardness=1.4 if broken else 1.0)  # so that every load jumps
        channels = machine.record(now, _FORCES, start_s + number / 1000, RECORDING_S)
        yield np.stack([channel.samples for channel in channels], 1)
