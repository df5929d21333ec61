"""Small simulated data sets and really trained bundles, made once for a test run. Do not write to them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import DatasetRow, load_dataset
from toolwear.datasets.writing import write_dataset
from toolwear.signals.channels import ChannelSpec
from toolwear.simulation.datasets import write_simulated
from toolwear.training.options import TrainOptions

TOOLS = {"sensors": 6, "sound": 3}
EPOCHS = {"sensors": 8, "sound": 2}


def sensor_dataset() -> Path:
    return _dataset("sensors")


def sound_dataset() -> Path:
    return _dataset("sound")


def sensor_bundle() -> Path:
    """MM-DL and the tracker."""
    return _bundle("sensors")


def sound_bundle() -> Path:
    """The compact CNN."""
    return _bundle("sound")


def values_dataset(folder: Path, prefix: str = "t") -> Path:
    """Five tools with per-cut values only. Each wears at its own rate, which shows in its force."""
    generator = np.random.default_rng(0)

    def rows():
        for tool, rate in enumerate((18, 30, 24, 40, 13)):
            for minute in range(1, 13):
                wear_um = 20 + rate * minute
                values = {"force.rms": (100 + wear_um / 3) * generator.normal(1, 0.005)}
                conditions = Conditions(coolant=("wet", "dry")[tool % 2])
                yield (
                    DatasetRow(
                        f"{prefix}{tool}",
                        cutting_min=minute,
                        wear_um=wear_um,
                        conditions=conditions,
                        values=values,
                    ),
                    [],
                )

    channels = [ChannelSpec("force", "force")]
    return write_dataset(
        folder, rows(), name="values", channels=channels, wear_limit_um=300, simulated=True
    ).folder


def _dataset(kind):
    return _once(kind, lambda path: write_simulated(path, kind, TOOLS[kind], seed=1))


def _bundle(kind):
    def make(path):
        from toolwear.training.fit import train

        train(load_dataset(_dataset(kind)), TrainOptions(epochs=EPOCHS[kind], progress=False)).save(path)

    return _once(f"{kind}.toolwear", make)


def _once(name: str, make: Callable[[Path], object]) -> Path:
    path = _run_folder() / name
    with path.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                make(Path(scratch, name))
                Path(scratch, name).rename(path)
    return path


@cache
def _run_folder() -> Path:
    """Shared by xdist's workers. A run clears away the folders of runs that have ended."""
    root = Path(tempfile.gettempdir(), f"toolwear-test-bundles-{os.getuid()}")
    run = psutil.Process(os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else None)
    folder = root / f"{run.pid}-{run.create_time():.0f}"
    folder.mkdir(parents=True, exist_ok=True)
    for other in root.iterdir():
        if not psutil.pid_exists(int(other.name.partition("-")[0])):
            shutil.rmtree(other, ignore_errors=True)
    return folder
