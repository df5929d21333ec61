import os
import signal
import subprocess
import sys

import joblib
import psutil
import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or joblib.cpu_count() < 2, reason="Needs Linux and two cores."
)
# Like a user's script, it has no __main__ guard.
SCRIPT = """
import os, resource, signal, sys, time
import numpy as np, psutil
from toolwear.core.errors import ToolwearError
from toolwear.evaluation.parallel import results_of
signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background ignores it
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
parent, rows = os.getpid(), [np.full(1001, n, np.float32) for n in range(1000)]
def refuse(text, after_s):
    time.sleep(after_s)
    raise ToolwearError(text)
def mapped(rows):
    (file,) = [m for m in psutil.Process().memory_maps(False) if "toolwear-features" in m.path]
    start, end = (int(address, 16) for address in file.addr.split("-"))
    return b"%d" % sum(start <= row.ctypes.data < end and (row == n).all() for n, row in enumerate(rows))
try:
    with results_of({jobs}, rows, parallel=True) as results:
        print(*(result.decode() for result in results))
except (ToolwearError, KeyboardInterrupt) as error:
    print(error)
"""


def start(jobs, folder):
    (script := folder / "script.py").write_text(SCRIPT.format(jobs=jobs))
    return subprocess.Popen(
        [sys.executable, script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(folder)},
        start_new_session=True,
    )


@pytest.mark.parametrize(
    ("jobs", "printed"),
    [
        ("[lambda _, n=n: b'%d:%d' % (n, os.getpid() != parent) for n in range(3)]", "0:1 1:1 2:1"),
        (
            "[lambda _: refuse('First.', 1), lambda _: refuse('Second.', 0), lambda _: time.sleep(600)]",
            "First.",
        ),
        ("[lambda _: b'', lambda _: os.kill(os.getpid(), signal.SIGKILL)]", "A training process was killed."),
    ],
)
def test_results_come_in_order_and_failures_as_messages(jobs, printed, tmp_path):
    output, errors = start(jobs, tmp_path).communicate()
    assert output.startswith(printed) and not errors
    assert not list(tmp_path.glob("toolwear-features-*"))


def test_workers_map_the_arrays_from_one_file(tmp_path):
    assert start("[mapped] * 2", tmp_path).communicate() == ("1000 1000\n", "")


@pytest.mark.parametrize("ctrl_c", [False, True])
def test_no_worker_or_file_outlives_a_stopped_command(tmp_path, ctrl_c):
    with start(
        "[lambda _: os.write(1, b'%d\\n' % os.getpid()) and time.sleep(600)] * 2", tmp_path
    ) as command:
        workers = [psutil.Process(int(command.stdout.readline())) for _ in range(2)]
        if ctrl_c:
            os.killpg(command.pid, signal.SIGINT)
            assert command.communicate()[1] == ""
        else:
            command.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in workers))
    assert not list(tmp_path.glob("toolwear-features-*"))
