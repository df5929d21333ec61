"""The commands that a person waits for, at usual and tenfold size."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.sites import TOOLWEAR
from benchmarks.speed.tables import print_table
from toolwear.simulation.datasets import write_simulated
from toolwear_services.cli.demo import BUNDLES

_TOOLS = {"sensors": 6, "sound": 4}
_RECORDINGS = 200
# In a small process of its own, since a child's peak memory starts from its parent's.
_STOPWATCH = """
import resource, subprocess, sys, time
began_s = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def time_commands(groups: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for group in groups for row in GROUPS[group](Path(scratch)))
        print_table(("Command", "By the clock", "CPU", "Memory"), rows)


def timed(label: str, *arguments: object, runs: int = 1) -> tuple[str, ...]:
    """The median run, by the clock."""
    command, results = [sys.executable, *TOOLWEAR, *map(str, arguments)], []
    for _ in range(runs):
        run = subprocess.run([sys.executable, "-c", _STOPWATCH, *command], capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"{label} failed:\n{run.stderr[-2000:]}")
        results.append([float(number) for number in run.stdout.split()])
    wall_s, cpu_s, peak_kb = sorted(results)[runs // 2]
    return label, f"{wall_s:.2f} s", f"{cpu_s:.2f} s", f"{peak_kb / 1000:.0f} MB"


def _predicting(scratch: Path) -> Iterator[tuple[str, ...]]:
    yield timed("`--help`", "--help", runs=5)
    for kind, model in BUNDLES.items():
        dataset = write_simulated(scratch / kind, kind, 1, seed=3)
        files = [dataset.folder / str(row.file) for row in dataset.rows]
        yield timed(f"`predict`, one {kind} recording", "predict", model, files[0], "--json", runs=3)
        for count in (_RECORDINGS, 10 * _RECORDINGS):
            (copies := scratch / "copies").mkdir()
            for number in range(count):
                shutil.copy(file := files[number % len(files)], copies / f"{number}{file.suffix}")
            yield timed(f"`predict`, {count:,} {kind} recordings", "predict", model, copies, "--json")
            shutil.rmtree(copies)


def _training(scratch: Path, times: int) -> Iterator[tuple[str, ...]]:
    for kind, tools in _TOOLS.items():
        dataset = write_simulated(scratch / f"{kind}-{times}", kind, times * tools, seed=3)
        size = f"{kind}, {times * tools} tools, {len(dataset.rows):,} rows"
        yield timed(f"`train`, {size}", "train", dataset.folder, "--out", scratch / "model")
        yield timed(f"`evaluate --folds 3`, {size}", "evaluate", dataset.folder, "--folds", 3, "--json")


GROUPS = {
    "predict": _predicting,
    "usual": lambda scratch: _training(scratch, 1),
    "tenfold": lambda scratch: _training(scratch, 10),
}
