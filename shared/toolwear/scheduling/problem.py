"""The schedule as an integer program, solved by HiGHS."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

LATER = -1
_TOLERANCE = 1e-4
_MOST_NODES = 200


@dataclass(frozen=True, eq=False)
class SlotProblem:
    """Give each need a slot, or leave it for later. A machine's needs in one slot share a stop."""

    cost: Floats  # [need, slot]; infinite where not allowed
    later_cost: Floats  # [need]
    work_min: Floats  # [need, slot]
    machine: Indices  # [need], ascending
    stop_cost: Floats  # [machine, slot]
    stop_min: Floats  # [machine, slot]
    capacity_min: Floats  # [slot]

    def costs_of(self, slots: Indices) -> Floats:
        """By need, without the stops."""
        return np.where(slots == LATER, self.later_cost, self.cost[np.arange(slots.size), slots])

    def stops(self, slots: Indices) -> Mask:
        stops = np.zeros(self.stop_cost.shape, dtype=bool)
        stops[self.machine[slots != LATER], slots[slots != LATER]] = True
        return stops

    def use(self, slots: Indices) -> Floats:
        """What each machine's part of a plan takes of the slots' minutes."""
        need = np.flatnonzero(slots != LATER)
        machine, slot = self.machine[need], slots[need]
        minutes = self.stop_min * self.stops(slots)
        np.add.at(minutes, (machine, slot), self.work_min[need, slot])
        return minutes


class IntegerProgram:
    """The problem among the allowed [need, slot] pairs, with a variable for each pair and each stop."""

    def __init__(self, problem: SlotProblem, allowed: Mask) -> None:
        import highspy

        needs, slots = allowed.shape
        need, slot = self._pairs = np.nonzero(allowed)
        stops, stop_of = np.unique(problem.machine[need] * slots + slot, return_inverse=True)
        change, stop = np.arange(need.size), need.size + np.arange(stops.size)
        first_slot_row, first_link_row = needs, needs + slots
        ones = np.ones(need.size)
        blocks = [  # rows, columns, values
            (need, change, ones),
            (first_slot_row + slot, change, problem.work_min[need, slot]),
            (first_slot_row + stops % slots, stop, problem.stop_min.ravel()[stops]),
            (first_link_row + change, change, ones),
            (first_link_row + change, stop[stop_of], -ones),
        ]
        rows, columns, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
        order = np.argsort(columns, kind="stable")
        costs = np.append(
            problem.cost[need, slot] - problem.later_cost[need], problem.stop_cost.ravel()[stops]
        )
        upper = np.concatenate([np.ones(needs), problem.capacity_min, np.zeros(need.size)])
        starts = np.searchsorted(columns[order], np.arange(costs.size))
        self._highs = highspy.Highs()
        self._highs.silent()
        self._highs.addRows(upper.size, np.full(upper.size, -np.inf), upper, 0, [], [], [])
        self._highs.addCols(
            costs.size,
            costs,
            np.zeros(costs.size),
            np.ones(costs.size),
            rows.size,
            starts,
            rows[order],
            values[order],
        )
        self._problem, self._stops, self._size = problem, stops, costs.size

    def solve_exactly(self) -> Indices:
        """The optimum, unless the search reaches its limit first."""
        self._highs.changeColsIntegrality(self._size, np.arange(self._size), np.ones(self._size, np.uint8))
        self._highs.setOptionValue("mip_rel_gap", 0.0)
        self._highs.setOptionValue("mip_max_nodes", _MOST_NODES)
        return self._slots(self._run())

    def dive(self) -> Indices:
        """A diving heuristic: rounds up the largest fractional stops and solves again, until none is left.

        The few needs that are then still split between slots are left for later.
        """
        changes, slots = self._pairs[0].size, self._problem.capacity_min.size
        room_min = self._problem.capacity_min.copy()
        while True:
            values = self._run()
            shares = values[changes:]
            split = np.flatnonzero((shares > _TOLERANCE) & (shares < 1 - _TOLERANCE))
            if not split.size:
                return self._slots(values)
            for index in split[np.argsort(-shares[split], kind="stable")][: 1 + split.size // 4]:
                slot, stop_min = self._stops[index] % slots, self._problem.stop_min.flat[self._stops[index]]
                made = float(room_min[slot] >= stop_min)
                room_min[slot] -= made * stop_min
                self._highs.changeColBounds(changes + index, made, made)

    def _run(self) -> Floats:
        self._highs.run()
        return np.asarray(self._highs.getSolution().col_value)

    def _slots(self, values: Floats) -> Indices:
        need, slot = self._pairs
        taken = values[: need.size] > 1 - _TOLERANCE
        chosen = np.full(self._problem.later_cost.size, LATER)
        chosen[need[taken]] = slot[taken]
        return chosen
