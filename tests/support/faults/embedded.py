"""The faults of a cell."""

import resource
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.faults.rig import Rig
from tests.support.faults.workload import CELLS
from toolwear.core.errors import UnavailableError
from toolwear.messages.records import Envelope
from toolwear.plant.file import load_plant
from toolwear.store.database import Database
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import machine_folder


class Embedded(Rig):
    """`toolwear run`. Its data folder is a small disk of its own, where this user may mount one."""

    FAULTS = (
        *("silence_controller", "kill", "restart", "stall", "lock_database", "fill_disk"),
        *("kill_on_a_full_disk", "spool_malformed", "spool_future_dated", "tear_spool"),
        "drop_unreadable_file",
    )

    def __init__(self, folder, seed):
        super().__init__(folder, seed, mills=0)
        plant_file = self.workload.write_plant("embedded")
        self._plant = load_plant(plant_file)
        self._plant.data_folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", self._plant.data_folder]
        self.has_own_disk = subprocess.run(mount, capture_output=True).returncode == 0
        self.database = Database(self._plant.database_url)
        self._run = self.supervise("run", plant_file)

    def feed(self):
        self.workload.record()

    def close(self):
        super().close()
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", self._plant.data_folder], check=True)

    def kill(self, rng):
        with self.busy["run"]:
            self._run.kill()

    def restart(self, rng):
        with self.busy["run"]:
            self._run.terminate()

    def stall(self, rng):
        with self.busy["run"]:
            self._run.stall(rng.uniform(1, 3))

    def lock_database(self, rng):
        with suppress(UnavailableError), self.database.write():
            time.sleep(rng.uniform(1, 4))

    def fill_disk(self, rng):
        with self._full_disk():
            time.sleep(rng.uniform(3, 6))

    def kill_on_a_full_disk(self, rng):
        with self._full_disk():
            time.sleep(rng.uniform(3, 6))
            self.kill(rng)

    def spool_malformed(self, rng):
        self._spool_unusable(self.damaged(rng))

    def spool_future_dated(self, rng):
        self._spool_unusable(self.dated_ahead())

    def tear_spool(self, rng):
        """What a power cut leaves at the end of a file."""
        with self._spool_folder() as folder:
            newest = max(folder.glob("*.spool"), default=folder / "000000000001.spool")
            with newest.open("ab") as file:
                file.write(rng.randbytes(rng.randrange(1, 500)))

    def drop_unreadable_file(self, rng):
        (self.folder / rng.choice(CELLS) / f"junk-{next(self._numbers)}.wav").write_bytes(rng.randbytes(999))

    def _spool_unusable(self, payload):
        self.unusable.add(hash(payload))
        with self._spool_folder() as folder, Spool(folder, CELLS[0], 10**9) as spool:
            spool.append([Envelope("sensors", CELLS[0], payload)])

    @contextmanager
    def _spool_folder(self):
        with self.busy["disk"], self.busy["run"], self._run.killed():
            (folder := machine_folder(self._plant, CELLS[0])).mkdir(parents=True, exist_ok=True)
            yield folder

    @contextmanager
    def _full_disk(self):
        ballast, process = self._plant.data_folder / "ballast", self._run.process

        def limit_files(size):
            with suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        with self.busy["disk"]:
            if self.has_own_disk:
                with suppress(OSError):
                    ballast.write_bytes(bytes(64 * 2**20))
            else:
                limit_files(0)
            yield
            ballast.unlink(missing_ok=True)
            limit_files(resource.RLIM_INFINITY)
