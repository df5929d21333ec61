"""A plant file may still have a machine's former name, or a machine that is retired."""

from toolwear.core.names import Names
from toolwear.plant.file import Plant


def as_named_now(plant: Plant, names: Names) -> Plant:
    """The plant with its machines' current names, and without the retired ones."""
    if not names.former:
        return plant
    retired = names.retired("machine")
    renamed = [m.model_copy(update={"name": names.current("machine", m.name)}) for m in plant.machines]
    machines = {machine.name: machine for machine in renamed if machine.name not in retired}
    unattended = tuple(
        hours.model_copy(update={"machines": names.machines(hours.machines)})
        for hours in plant.calendar.unattended
    )
    calendar = plant.calendar.model_copy(update={"unattended": unattended})
    return plant.model_copy(update={"machines": tuple(machines.values()), "calendar": calendar})
