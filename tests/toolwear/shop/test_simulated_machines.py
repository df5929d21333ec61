from types import SimpleNamespace

import pytest

from tests.support.plants import write_plant
from toolwear.plant.file import load_plant
from toolwear.shop.simulated_machines import simulated_machines


@pytest.mark.parametrize(
    ("machine", "in_event", "expected"),
    [
        ({}, None, False),
        ({"simulated": True}, None, True),
        ({"controller": {"kind": "simulated"}}, None, True),
        ({}, True, True),
        ({"simulated": True}, False, False),
    ],
)
def test_the_latest_event_decides_and_before_any_the_plant_file(tmp_path, machine, in_event, expected):
    plant = load_plant(write_plant(tmp_path, machine={"name": "mill", **machine}))
    status = None if in_event is None else SimpleNamespace(simulated=in_event)
    assert ("mill" in simulated_machines(plant, {"mill": status})) == expected
