import threading

from toolwear.messages.records import Envelope
from toolwear.plant.file import Plant
from toolwear_services.gateway.folders import take_over_folders
from toolwear_services.gateway.inputs import Connections
from toolwear_services.gateway.service import run_gateway
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import machine_folder


def plant_of(folder, **ports):
    machines = [
        {"name": name, "controller": {"kind": "mtconnect", "url": f"http://127.0.0.1:{port}"}}
        for name, port in ports.items()
    ]
    return Plant.model_validate({"data_folder": folder, "machines": machines})


def start(plant):
    """Each machine's learnt state, which is its name when its folder was made."""
    take_over_folders(plant, plant.machines)
    for path, name in ((machine_folder(plant, m.name) / "learnt", m.name) for m in plant.machines):
        if not path.exists():
            path.write_text(name)
    return {m.name: (machine_folder(plant, m.name) / "learnt").read_text() for m in plant.machines}


def test_a_machine_keeps_its_folder_under_a_new_name_and_never_gets_anothers(tmp_path):
    start(plant_of(tmp_path, a=1, b=2))
    assert start(plant_of(tmp_path, y=2, x=1)) == {"x": "a", "y": "b"}
    assert start(plant_of(tmp_path, x=1, c=3)) == {"x": "a", "c": "c"}
    assert start(plant_of(tmp_path, a=1, y=2)) == {"a": "a", "y": "b"}


def test_a_folder_that_another_gateway_uses_is_left_alone(tmp_path):
    start(plant := plant_of(tmp_path, a=1))
    with Spool(machine_folder(plant, "a"), "a", 10**6):
        assert start(plant_of(tmp_path, b=1)) == {"b": "b"}


def test_the_messages_of_a_machine_that_left_the_plant_file_are_delivered(tmp_path):
    start(plant := plant_of(tmp_path, a=1, b=2))
    with Spool(machine_folder(plant, "a"), "a", 10**6) as spool:
        spool.append([Envelope("events", "a", b"waiting")])
    stop, delivered = threading.Event(), []

    class Sink:
        def deliver(self, envelopes):
            delivered.extend((one.machine, one.payload) for one in envelopes)
            stop.set()

    run_gateway(plant_of(tmp_path, b=2), Sink(), stop, connections={"b": Connections()})
    assert ("a", b"waiting") in delivered
