"""A machine's folder follows it to a new name, and no folder's messages are left behind."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import filelock
import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear_services.gateway.state import digest, load_state, machine_folder, save_state

log = logging.getLogger(__name__)

_OWNER = "machine.json"


class _Owner(msgspec.Struct):
    machine: str = ""
    inputs: frozenset[str] = frozenset()  # digests of the settings of its controller and sources


def take_over_folders(plant: Plant, served: Sequence[Machine]) -> dict[Path, str]:
    """Call before the spools are opened. A machine with a new name is known by its inputs.

    Returns the folders that are left with undelivered messages, each with its machine.
    """
    folders = {machine.name: machine_folder(plant, machine.name) for machine in plant.machines}
    left = {
        folder: load_state(folder / _OWNER, _Owner)
        for folder in sorted(machine_folder(plant, "").parent.glob("*/"))
        if folder not in folders.values() and _is_free(folder)
    }
    new = [machine for machine in served if not folders[machine.name].exists()]
    # A folder of release 0.1.0 does not say whose it is, which leaves little doubt if there is only one.
    alone = len(new) == len(left) == 1
    pairs = [
        (machine, folder)
        for machine in new
        for folder, owner in left.items()
        if owner.inputs & _inputs(machine) or (alone and not owner.machine)
    ]
    for machine, folder in pairs:
        if sum(other is machine or its == folder for other, its in pairs) == 1:
            try:
                folder.rename(folders[machine.name])
            except OSError as error:
                raise ToolwearError(
                    f"Cannot rename {folder} to {folders[machine.name]}: {error.strerror}. Do that by hand."
                ) from error
            log.info("%s goes on from %s, which it had under another name.", machine.name, folder)
    for machine in served:
        save_state(folders[machine.name] / _OWNER, _Owner(machine.name, _inputs(machine)))
    return {
        folder: owner.machine or folder.name.rpartition("-")[0]
        for folder, owner in left.items()
        if any(folder.glob("[0-9]*.spool"))
    }


def _inputs(machine: Machine) -> frozenset[str]:
    inputs = filter(None, (machine.controller, *machine.sources))
    return frozenset(digest(one.model_dump_json(exclude_defaults=True, exclude={"name"})) for one in inputs)


def _is_free(folder: Path) -> bool:
    """A gateway with another plant file may share the data folder."""
    with suppress(OSError), filelock.FileLock(folder / "lock", timeout=0):
        return True
    return False
