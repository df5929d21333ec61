import json
import os
import signal
import subprocess
import sys

import httpx
import psutil
import pytest
from click.testing import CliRunner

from infra.servers import free_port
from tests.support.plants import write_plant
from toolwear_services.cli import main

STUCK_SERVICE = """
import time
from toolwear.core import liveness
from toolwear_services.cli.service import service
with service(), liveness.watched("test loop"):
    time.sleep(100)
"""

SIGNALLED_SERVICE = """
import os, signal, sqlite3, threading
from toolwear_services.cli.service import service
with service() as stop:
"""
WHILE_THE_EVENT_IS_LOCKED = """
    with stop._cond:
        signal.raise_signal(signal.SIGTERM)
    stop.wait()
"""
TWO_KINDS = """
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGINT)
    threading.Event().wait()
"""
WHILE_IN_A_C_LIBRARY = """
    def send():
        os.kill(os.getpid(), signal.SIGTERM)
        stop.wait()
        os.kill(os.getpid(), signal.SIGTERM)
    threading.Timer(0.2, send).start()
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    sqlite3.connect(":memory:").execute(endless)
"""


def healthy(liveness_file):
    return CliRunner().invoke(main, ["health", str(liveness_file)]).exit_code == 0


def test_a_stuck_service_ends_and_names_the_stuck_loop():
    env = {**os.environ, "TOOLWEAR_STUCK_AFTER_S": "1"}
    ended = subprocess.run([sys.executable, "-c", STUCK_SERVICE], env=env, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "test loop has been stuck" in json.loads(ended.stderr.splitlines()[0])["message"]


@pytest.mark.parametrize(
    ("body", "statuses"),
    [
        (WHILE_THE_EVENT_IS_LOCKED, {0}),
        (TWO_KINDS, {-signal.SIGINT}),
        (WHILE_IN_A_C_LIBRARY, {-signal.SIGTERM, 128 + signal.SIGTERM}),
    ],
    ids=["locked", "two kinds", "in C"],
)
def test_one_signal_stops_a_service_and_a_second_kills_it(body, statuses):
    ended = subprocess.run([sys.executable, "-c", SIGNALLED_SERVICE + body], capture_output=True, timeout=30)
    assert (ended.returncode in statuses, ended.stderr) == (True, b"")


def test_a_name_that_the_output_s_encoding_lacks_is_escaped_in_text_and_whole_in_data(tmp_path):
    plant = tmp_path / "plant.toml"
    plant.write_text(
        '[[tool_types]]\nname = "Głowica"\npockets = ["*"]\n[[machines]]\nname = "mill"', "utf-8"
    )

    def printed(*arguments):
        result = CliRunner(charset="cp1252").invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stdout_bytes

    printed("tool", "mount", plant, "mill", "1")
    assert rb"G\u0142owica" in printed("schedule", plant, "--all")
    for form in ("--json", "--csv"):
        assert "Głowica".encode() in printed("schedule", plant, "--all", form)


def test_a_service_shows_its_liveness_and_metrics_and_stops_cleanly(tmp_path, spawn):
    port, liveness_file = free_port(), tmp_path / "liveness"
    assert not healthy(liveness_file)
    env = {"TOOLWEAR_METRICS_ADDRESS": str(port), "TOOLWEAR_PULSE_FILE": str(liveness_file)}
    planner = spawn("planner", write_plant(tmp_path), env=env)
    planner.wait_for(lambda: healthy(liveness_file) and "Planning" in planner.log())

    assert "toolwear_silence_seconds" in httpx.get(f"http://127.0.0.1:{port}/metrics").text
    listening = [c.laddr for c in psutil.Process(planner.pid).net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]
    planner.terminate()
    assert all(json.loads(line)["level"] == "info" for line in planner.finish().splitlines())
    os.utime(liveness_file, (0, 0))
    assert not healthy(liveness_file)


def test_help_loads_no_heavy_library():
    script = "import sys; from toolwear_services.cli import main; main(['--help'], standalone_mode=False); "
    script += "print(*{'numpy', 'pydantic', 'sqlalchemy', 'rich'} & set(sys.modules), file=sys.stderr)"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "predict" in shown.stdout
    assert shown.stderr.strip() == ""
