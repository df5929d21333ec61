from datetime import UTC, datetime

from tests.support.clocks import WrongClock
from tests.support.messages import count, rows
from toolwear.store.stream import latest_events

PLANT = """
kafka = {{ topic_prefix = "{prefix}", partitions = 1, brokers = ["{broker}"] }}
gateway = {{ heartbeat_s = 0.5 }}

[[machines]]
name = "mill"
controller = {{ kind = "simulated" }}
"""


def test_a_gateway_in_the_year_2000_that_is_put_right(
    kafka, spawn, tmp_path, timescale_url, timescale_database
):
    def clock_fault():
        with timescale_database.read() as connection:
            status = latest_events(connection).get("mill")
        return status and status.health and status.health.clock

    began, plant_file = datetime.now(UTC), tmp_path / "plant.toml"
    plant_file.write_text(PLANT.format(prefix=kafka.topic_prefix, broker=kafka.brokers[0]))
    clock = WrongClock(tmp_path, 946_684_800 - began.timestamp())
    spawn("agent", plant_file, env={"TOOLWEAR_DATABASE_URL": timescale_url})
    gateway = spawn("gateway", plant_file, env=clock.env)
    assert "years behind" in gateway.wait_for(clock_fault)
    clock.set(0)
    gateway.wait_for(lambda: clock_fault() == "")
    [(first, last, captures)] = rows(
        timescale_database, "SELECT min(time), max(time), count(DISTINCT capture_id) FROM machine_events"
    )
    assert (first - began).total_seconds() > -10 and (last - datetime.now(UTC)).total_seconds() < 5
    assert (captures, count(timescale_database, "set_aside")) == (1, 0)
