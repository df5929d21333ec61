"""Training several models at once. A small network uses one core, which threads would have to share."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from toolwear.core.errors import ToolwearError

Job = Callable[[], bytes]
_MOST_PROCESSES = 4  # each loads torch
_PR_SET_PDEATHSIG = 1
_jobs: Sequence[Job] = ()


@contextmanager
def results_of(jobs: Sequence[Job], at_once: bool) -> Iterator[Iterator[bytes]]:
    """In order. Forks share the jobs' data, which may be larger than memory; else jobs run in turn, here."""
    if (processes := min(len(jobs), _forks_allowed())) < 2 or not at_once:
        yield (job() for job in jobs)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (jobs,))
    try:
        yield pool.map(_run, range(len(jobs)))
    except BrokenProcessPool as error:
        remedy = "It may have run out of memory: `taskset -c 0 toolwear ...` trains one model at a time."
        raise ToolwearError(f"A training process was killed. {remedy}") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _forks_allowed() -> int:
    """A fork of a process with other threads, torch's among them, can inherit a lock that is held."""
    if sys.platform != "linux" or "torch" in sys.modules:
        return 0
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join(0.5)  # a progress bar's outlasts it by a moment
        if thread.is_alive():
            return 0
    return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)


def _begin(jobs: Sequence[Job]) -> None:
    global _jobs
    _jobs = jobs
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # and so does its parent's end


def _run(place: int) -> bytes:
    return _jobs[place]()
