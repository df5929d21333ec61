import json
import os
import subprocess
import sys

import httpx
import psutil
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


def healthy(liveness_file):
    return CliRunner().invoke(main, ["health", str(liveness_file)]).exit_code == 0


def test_a_stuck_service_ends_and_names_the_stuck_loop():
    env = {**os.environ, "TOOLWEAR_STUCK_AFTER_S": "1"}
    ended = subprocess.run([sys.executable, "-c", STUCK_SERVICE], env=env, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "test loop has been stuck" in json.loads(ended.stderr.splitlines()[0])["message"]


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
