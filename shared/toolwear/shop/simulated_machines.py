"""Which machines are simulated. Only those may use a model that was trained on simulated data."""

from collections.abc import Mapping

from toolwear.plant.file import Plant
from toolwear.store.stream import MachineStatus


def simulated_machines(plant: Plant, statuses: Mapping[str, MachineStatus | None]) -> set[str]:
    """A machine's latest event decides, since it describes the data that arrive. Before any, the plant file.

    `statuses` are by machine, as `latest_events` gives them.
    """
    simulated = {machine.name: machine.is_simulated for machine in plant.machines}
    simulated |= {name: status.simulated for name, status in statuses.items() if status}
    return {name for name, is_simulated in simulated.items() if is_simulated}
