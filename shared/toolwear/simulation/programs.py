"""What a machine is set up to make: its magazine, and the programs that use it."""

from dataclasses import dataclass

import numpy as np

from toolwear.simulation.cutting import Material, Operation, Setup, draw_operations, draw_setup
from toolwear.simulation.toolpath import Toolpath, draw_toolpath

_TOOLS_PER_PART = (9, 14)
_PROGRAMS = 2


@dataclass(frozen=True, slots=True)
class ProgramStep:
    """One operation of a program."""

    pocket: str
    operation: Operation
    toolpath: Toolpath


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    steps: tuple[ProgramStep, ...]


@dataclass(frozen=True, slots=True)
class Pocket:
    number: str  # the controller's identifier of the tool in it
    setup: Setup
    life_min: float  # of a median tool, in this pocket's mix of operations

    @property
    def type_name(self) -> str:
        return f"{self.setup.cutter.name} for {self.setup.material.name}"


def draw_work(
    rng: np.random.Generator, material: Material, wet: bool
) -> tuple[tuple[Pocket, ...], tuple[Program, ...]]:
    """A family of parts: every program uses every pocket, in its own order and with its own cuts."""
    count = rng.integers(*_TOOLS_PER_PART, endpoint=True)
    setups = {str(number + 1): draw_setup(rng, material, wet) for number in range(count)}
    first_name = rng.integers(100, 900) * 10
    programs = tuple(Program(f"O{first_name + n}", _draw_steps(rng, setups)) for n in range(_PROGRAMS))
    pockets = []
    for number, setup in setups.items():
        steps = [step for program in programs for step in program.steps if step.pocket == number]
        life_share = sum(step.toolpath.cutting_s / step.operation.life_min for step in steps)
        pockets.append(Pocket(number, setup, sum(step.toolpath.cutting_s for step in steps) / life_share))
    return tuple(pockets), programs


def _draw_steps(rng: np.random.Generator, setups: dict[str, Setup]) -> tuple[ProgramStep, ...]:
    steps = []
    for pocket in rng.permutation(list(setups)).tolist():
        in_spindle_s = float(np.clip(rng.lognormal(np.log(170), 1.1), 15, 700))
        count = 1 if in_spindle_s < 60 else int(rng.integers(1, 4))
        shares = rng.dirichlet(np.full(count, 4))
        for operation, share in zip(draw_operations(rng, setups[pocket], count), shares, strict=True):
            steps.append(ProgramStep(pocket, operation, draw_toolpath(rng, share * in_spindle_s)))
    return tuple(steps)
