import os
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="Jobs run in turn here."
)
# In a process of its own: one that has loaded torch, as pytest's may have, never forks.
SCRIPT = """
import os, signal, time
from toolwear.core.errors import ToolwearError
from toolwear.core.forking import results_of
parent = os.getpid()
def refuse(): raise ToolwearError("Too few tools.")
try:
    with results_of({jobs}, at_once=True) as results:
        print(*(result.decode() for result in results))
except ToolwearError as error:
    print(error)
"""


def start(jobs):
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(jobs=jobs)], stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("jobs", "printed"),
    [
        ("[lambda n=n: b'%d:%d' % (n, os.getpid() != parent) for n in range(3)]", "0:1 1:1 2:1"),
        ("[bytes, refuse, bytes]", "Too few tools."),
        ("[bytes, lambda: os.kill(os.getpid(), signal.SIGKILL)]", "A training process was killed."),
    ],
)
def test_results_come_in_order_and_failures_as_messages(jobs, printed):
    assert start(jobs).communicate()[0].startswith(printed)


def test_no_fork_outlives_a_killed_command():
    with start("[lambda: os.write(1, b'begun\\n') and time.sleep(600)] * 2") as command:
        assert [command.stdout.readline() for _ in range(2)] == ["begun\n"] * 2
        forks = psutil.Process(command.pid).children()
        command.kill()
    assert len(forks) == 2
    wait_until(lambda: not any(fork.is_running() and fork.status() != psutil.STATUS_ZOMBIE for fork in forks))
