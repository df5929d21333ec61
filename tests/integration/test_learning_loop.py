"""A simulated plant starts with no model. Its tools wear out and get measured; it retrains and promotes."""

import json
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from tests.support.plants import write_plant
from toolwear.datasets.dataset import load_dataset
from toolwear.plant.file import load_plant
from toolwear.shop.register.actions import Register
from toolwear.simulation.machine import simulated_fleet
from toolwear.simulation.stream import Sampling, machine_messages
from toolwear.store.overview import list_tools
from toolwear_services.cli import main
from toolwear_services.cli.embedded import make_processor, open_database
from toolwear_services.planner.service import Planner

HOURS = 72
MEASURED_AT = (0.33, 0.66)  # of a life, and when the tool comes out


class Shopfloor:
    """One agent and one planner, which are never restarted."""

    def __init__(self, folder):
        self.machine = simulated_fleet(2, fresh=True)[1]
        self.start = datetime.now(UTC) - timedelta(hours=HOURS)
        end_mill = {"name": "End mill", "wear_limit_um": 300, "pockets": ["*"]}
        mill = {"name": self.machine.name, "simulated": True}
        self.plant_file = write_plant(folder, machine=mill, tool_types=[end_mill])
        self.plant = load_plant(self.plant_file)
        self.database = open_database(self.plant)
        self.agent, self.planner = (
            make_processor(self.plant, self.database),
            Planner(self.plant, self.database),
        )
        self.planner.cycle(self.start)
        self.register = Register(self.plant, self.database, "ann")
        for pocket in self.machine.pockets:
            self.register.mount(
                self.machine.name, pocket.number, tool_type="End mill", age_min=0, time=self.start
            )
        sampling = Sampling(300, None, segment_s=300)
        self._messages = list(machine_messages(self.machine, self.start, HOURS * 3600, sampling))
        self.measurements, self._hour = sorted(self._measurements()), 0

    def _measurements(self):
        last = {}
        for activity in self.machine.visits():
            if activity.end_s > HOURS * 3600:
                return
            pocket = activity.context.tool
            if activity.replaced and pocket in last:
                yield last.pop(pocket)
            elif activity.is_cutting:
                after = activity.tool_at(activity.end_s)
                last[pocket] = (activity.end_s - 0.1, pocket, round(after.wear_um))
                if any(activity.tool.life_used < share <= after.life_used for share in MEASURED_AT):
                    yield last.pop(pocket)

    def work_until(self, hour):
        since, until = (self.start + timedelta(hours=h) for h in (self._hour, hour))
        self.agent.process([m for m in self._messages if since <= getattr(m, "header", m).time < until])
        self.planner.cycle(until)
        for time_s, pocket, wear_um in self.measurements:
            if since <= (time := self.start + timedelta(seconds=time_s)) < until:
                self.register.measure(self.machine.name, pocket, wear_um, time, confirmed=True)
        self.planner.cycle(until)
        self._hour = hour
        with self.database.read() as connection:
            return [view.condition for view in list_tools(connection, until)]

    def toolwear(self, command, *arguments):
        line = [*command.split(), str(self.plant_file), *arguments]
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    def retrain(self):
        return self.toolwear("retrain", "--model", "tracker", "--json")


def test_from_no_model_to_a_trusted_one(tmp_path, monkeypatch):
    monkeypatch.setattr("toolwear_services.agents.processing._REGISTRY_REFRESH_S", 0)
    floor = Shopfloor(tmp_path)
    first_h, _, third_h = (time_s / 3600 for time_s, *_ in floor.measurements[:3])
    assert {tool.wear_um for tool in floor.work_until(first_h - 0.01)} == {None}
    tools = floor.work_until(third_h + 0.01)
    assert any(tool.wear_um for tool in tools) and {tool.model_version for tool in tools} == {None}

    hasty = floor.retrain()
    assert not hasty["recommended"]
    floor.toolwear("models promote", hasty["version"])
    assert all(tool.model_version == hasty["version"] for tool in floor.work_until(54))

    floor.toolwear("dataset export", str(tmp_path / "exported"))
    dataset = load_dataset(tmp_path / "exported")
    assert dataset.simulated and any(row.has_recording and row.wear_um for row in dataset.rows)

    trusted = floor.retrain()
    counter, live = trusted["contests"]
    assert trusted["recommended"], trusted["verdict"]
    assert live["lives"] == counter["lives"] - hasty["lives"]
    floor.toolwear("models promote", trusted["version"])
    floor.toolwear("models shadow", hasty["version"], "--tool-type", "end mill")
    assert trusted["version"] in {tool.model_version for tool in floor.work_until(HOURS)}

    now, before = floor.toolwear("models list", "--json")
    assert now["model"]["version"] == trusted["version"] and now["lives"] >= 5
    assert before["beside_live"]["live_error_um"] < 0.8 * before["beside_live"]["error_um"]
