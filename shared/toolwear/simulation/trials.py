"""Wear trials: one tool on one machine, cut from new until it is worn and recorded on the way."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from statistics import harmonic_mean

import numpy as np

from toolwear.core.vocabulary import Stream
from toolwear.datasets.dataset import DatasetRow
from toolwear.signals.channels import Channel
from toolwear.simulation.cutting import MATERIALS, Operation, draw_operations, draw_setup
from toolwear.simulation.recording import CuttingState, record
from toolwear.simulation.sensors import draw_rig, sensors_of
from toolwear.simulation.toolpath import toolpath_of
from toolwear.simulation.wear import CLASS_LIMITS_UM, WEAR_LIMIT_UM, draw_tool, scatter, wear_class

_GAUGE_ERROR_UM = 4.0
_LAST_WEAR_UM = 1.15 * WEAR_LIMIT_UM
_ROWS_PER_LIFE = 20
_CLIPS_PER_CLASS = 4
_RECORDING_S = {"sensors": 2.0, "sound": 10.0}
_LEAD_IN_S = 15.0

LabelledRecording = tuple[DatasetRow, list[Channel]]
"""A data set's row with its labels, and the channels recorded for it."""


class WearTrial:
    """Material and coolant depend on `number`, so that a few trials already differ in both."""

    def __init__(self, number: int, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, number])
        material = MATERIALS[number % len(MATERIALS)]
        self._number, self._setup = number, draw_setup(rng, material, wet=number % 3 != 2)
        self._name = f"sim{seed}-{number + 1:03}"
        self._rig, self._tool = draw_rig(rng), draw_tool(rng, self._setup.cutter)

    def recordings(self, stream: Stream) -> Iterator[LabelledRecording]:
        return self._sound() if stream == "sound" else self._sensors()

    def _sensors(self) -> Iterator[LabelledRecording]:
        """One to three operations in turn. The interval follows the median life, not this tool's own."""
        operations = draw_operations(self._rng, self._setup, (3, 2, 1, 2, 3)[self._number % 5])
        interval_min = round(
            harmonic_mean(operation.life_min for operation in operations) / _ROWS_PER_LIFE, 1
        )
        life_used = cutting_min = 0.0
        for index, operation in enumerate(itertools.cycle(operations)):
            # Each operation is first recorded while the tool is still almost new.
            spent_min = 0.5 if index < len(operations) else interval_min
            hardness = scatter(self._rng, 0.03)
            life_used += spent_min * hardness**2 / self._life_min(operation)
            cutting_min += spent_min
            wear_um = self._tool.wear_um(life_used)
            row, channels = self._record("sensors", operation, cutting_min, wear_um, hardness)
            measured_um = max(round(wear_um + self._rng.normal(0, _GAUGE_ERROR_UM)), 0)
            yield replace(row, wear_um=measured_um, chip=operation.chip(wear_um)), channels
            if wear_um > _LAST_WEAR_UM:
                return

    def _sound(self) -> Iterator[LabelledRecording]:
        """One operation. As many clips of each class, the idle ones spread among the others."""
        (operation,), rng = draw_operations(self._rng, self._setup, 1), self._rng
        limits_um = (10, *CLASS_LIMITS_UM, _LAST_WEAR_UM + 50)
        steps = np.arange(3 * _CLIPS_PER_CLASS) + rng.uniform(0.1, 0.9, 3 * _CLIPS_PER_CLASS)
        for index, wear_um in enumerate(np.interp(steps / _CLIPS_PER_CLASS, range(4), limits_um).tolist()):
            cutting_min = self._tool.life_used(wear_um) * self._life_min(operation)
            row, channels = self._record("sound", operation, cutting_min, wear_um, scatter(rng, 0.03))
            yield replace(row, wear_um=round(wear_um), wear_class=wear_class(wear_um)), channels
            if index % 3 == 1:
                state = CuttingState(
                    self._rig, operation, toolpath_of(rng, [(1, False)]), self._tool, wear_um
                )
                channels = record(rng, state, sensors_of("sound"), 0, _RECORDING_S["sound"])
                yield replace(row, wear_class="idle"), channels

    def _life_min(self, operation: Operation) -> float:
        return operation.life_min * self._tool.life_factor * self._rig.life_factor

    def _record(
        self, stream: Stream, operation: Operation, cutting_min: float, wear_um: float, hardness: float
    ) -> LabelledRecording:
        """Part of a pass. A long recording often meets a brief retract."""
        rng, duration_s = self._rng, _RECORDING_S[stream]
        moves = [(_LEAD_IN_S + rng.uniform(2, 20), True), (rng.uniform(0.3, 0.9), False), (duration_s, True)]
        toolpath = toolpath_of(rng, moves)
        state = CuttingState(self._rig, operation, toolpath, self._tool, wear_um, hardness)
        conditions = operation.conditions(toolpath.mean_feed(_LEAD_IN_S, _LEAD_IN_S + duration_s))
        row = DatasetRow(
            self._name, cutting_min=round(cutting_min, 2), operation=operation.name, conditions=conditions
        )
        return row, record(rng, state, sensors_of(stream), _LEAD_IN_S, duration_s)
