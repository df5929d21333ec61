"""Training several models at once with joblib. A small network uses only one core."""

import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.life.following import FeatureRow

Job = Callable[[Sequence[FeatureRow]], bytes]

_MOST_WORKERS = 4  # each loads torch
_IDLE_S = 30  # how long a worker waits for the next call before it exits
_ALIGNMENT_BYTES = 16


@contextmanager
def results_of(jobs: Sequence[Job], rows: Sequence[FeatureRow], parallel: bool) -> Iterator[Iterator[bytes]]:
    """Calls each job with the rows. Results and errors come in the order of the jobs."""
    workers = min(len(jobs), joblib.cpu_count(), _MOST_WORKERS)
    if workers < 2 or not parallel:
        yield (job(rows) for job in jobs)
        return
    # joblib replaces a worker whose memory grows, as it does when torch loads. No job is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    pool = joblib.Parallel(
        workers,
        backend="loky",
        return_as="generator",
        batch_size=1,
        idle_worker_timeout=_IDLE_S,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    with _shared(rows) as shared:
        results = pool(joblib.delayed(_run)(job, shared, Path.cwd()) for job in jobs)
        try:
            yield map(_unless_error, results)
        except BrokenProcessPool as error:
            remedy = "It may have run out of memory. Set LOKY_MAX_CPU_COUNT=1 to train one model at a time."
            raise ToolwearError(f"A training process was killed. {remedy}") from error
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the jobs that this cancels
                results.close()


@dataclass(frozen=True, slots=True)
class _SharedRows:
    """Rows whose arrays lie in one file, which every worker maps.

    joblib would map each array separately, and a data set has more arrays than a process may open files.
    """

    pickled: bytes
    file: Path
    spans: list[slice]

    def load(self) -> list[FeatureRow]:
        stored = np.memmap(self.file, mode="r") if self.file.stat().st_size else b""
        view = memoryview(stored)  # type: ignore[arg-type]
        rows: list[FeatureRow] = pickle.loads(self.pickled, buffers=[view[span] for span in self.spans])
        return rows


@contextmanager
def _shared(rows: Sequence[FeatureRow]) -> Iterator[_SharedRows]:
    arrays: list[pickle.PickleBuffer] = []
    pickled, spans = pickle.dumps(list(rows), protocol=5, buffer_callback=arrays.append), []
    with tempfile.TemporaryDirectory(prefix=_prefix(os.getpid()), ignore_cleanup_errors=True) as folder:
        path = Path(folder, "arrays")
        try:
            with path.open("wb") as file:
                for array in arrays:
                    start = file.tell()
                    spans.append(slice(start, start + file.write(array.raw())))
                    file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
        except OSError as error:
            remedy = "Set TMPDIR to a folder with more room."
            raise ToolwearError(f"Cannot keep features in {folder}: {error}. {remedy}") from error
        yield _SharedRows(pickled, path, spans)


def _prefix(parent: int) -> str:
    return f"toolwear-features-{parent}-"


def _run(job: Job, shared: _SharedRows, working_folder: Path) -> bytes | ToolwearError:
    """Returns an error, because joblib would raise whichever came first in time."""
    os.chdir(working_folder)  # workers are reused, and a data set's path may be relative
    try:
        return job(shared.load())
    except ToolwearError as error:
        return error


def _unless_error(result: bytes | ToolwearError) -> bytes:
    if isinstance(result, ToolwearError):
        raise result
    return result


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent ends its workers
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """joblib's workers would go on training after their parent was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix(parent)}*"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
