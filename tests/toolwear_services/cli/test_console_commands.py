import re
import socket
from datetime import timedelta

import pytest
from click.testing import CliRunner

from tests.support.console import client_of
from toolwear.store.database import Database
from toolwear_services.cli import main
from toolwear_services.console.access.accounts import Accounts


@pytest.fixture
def plant_file(tmp_path):
    (tmp_path / "plant.toml").write_text('name = "Cell 4"\n')
    return tmp_path / "plant.toml"


def address_of(service):
    return service.wait_for(lambda: re.search(r"Console: (\S+)\n", service.log()))[1]


def test_users_and_tokens_are_managed_without_a_secret_in_an_argument(plant_file):
    def users(action, *arguments, typed=None):
        return CliRunner().invoke(main, ["users", action, str(plant_file), *arguments], input=typed)

    assert "10 to 1000 characters" in users("add", "ann", typed="short\n").output
    assert users("add", "Ann", typed="the first password\n").exit_code == 0
    assert users("password", "ann", typed="the second password\r\n").exit_code == 0
    assert users("role", "ann", "planner").exit_code == 0
    accounts = Accounts(Database(f"sqlite:///{plant_file.parent}/toolwear-data/toolwear.db"))
    assert accounts.of_session(accounts.log_in("ann", "the second password", timedelta(hours=1))).may_plan
    token = users("add-token", "erp", "--days", "30").stdout.strip()
    assert accounts.of_token(token).role == "viewer"
    assert "already" in users("add-token", "erp").output
    assert re.search(r"user +ann +planner.*\n *token +erp +viewer", users("list").output)
    assert users("revoke-token", "erp").exit_code == users("remove", "ann").exit_code == 0
    assert accounts.of_token(token) is None and "no user ann" in users("remove", "ann").output


def test_the_console_runs_as_compose_starts_it_and_stops_cleanly(plant_file, spawn, tmp_path):
    liveness_file = tmp_path / "liveness"
    environment = {
        "TOOLWEAR_CONSOLE_PASSWORD": "from the environment",
        "TOOLWEAR_PULSE_FILE": str(liveness_file),
    }
    console = spawn("console", plant_file, "--host", "0.0.0.0", "--port", "0", env=environment)
    with client_of(address_of(console)) as client:
        assert client.get("/api/v1/fleet").status_code == 401
        assert (
            "Cell 4"
            in client.post("/login", data={"name": "planner", "password": "from the environment"}).text
        )
    console.wait_for(liveness_file.exists)
    console.terminate()
    assert "from the environment" not in console.finish()


def test_run_serves_the_console_on_another_port_when_its_own_is_taken(plant_file, spawn):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        machine = '[[machines]]\nname = "mill"\ncontroller = { kind = "simulated" }\n'
        plant_file.write_text(f"[console]\nport = {taken.getsockname()[1]}\n{machine}")
        run = spawn("run", plant_file)
        with client_of(address_of(run)) as client:
            run.wait_for(lambda: not client.get("/api/v1/fleet").json()[0]["stale"])
    run.terminate()
    run.finish()
