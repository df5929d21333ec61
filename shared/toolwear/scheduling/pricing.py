"""Column generation: a linear program prices the technicians' time, and at those prices each machine finds
its own best stops."""

import numpy as np

from toolwear.scheduling.problem import LATER, Floats, Indices, Mask, SlotProblem

_ROUNDS = 30
_SPARE_SLOTS = 3


def promising(problem: SlotProblem, previous: Indices) -> Mask:
    """The [need, slot] pairs of the cheapest mix of machine plans, and those that are nearly as good."""
    import highspy

    machines = len(problem.stop_cost)
    mix = highspy.Highs()
    mix.silent()
    limits = np.concatenate([np.ones(machines), problem.capacity_min])
    mix.addRows(limits.size, np.full(limits.size, -np.inf), limits, 0, [], [], [])
    prices = np.zeros(limits.size)
    plans: list[Indices] = []
    plan = np.where(np.isfinite(problem.costs_of(previous)), previous, LATER)
    for _ in range(_ROUNDS):
        savings = np.bincount(problem.machine, problem.later_cost - problem.costs_of(plan), machines).astype(
            float
        )
        savings -= (problem.stop_cost * problem.stops(plan)).sum(axis=1)
        use = np.hstack([np.eye(machines), problem.use(plan)])
        if plans and (savings - use @ prices).max() < 1e-6:
            break
        plans.append(plan)
        column, row = np.nonzero(use)
        starts, bound = np.searchsorted(column, np.arange(machines)), np.full(machines, np.inf)
        mix.addCols(machines, -savings, np.zeros(machines), bound, row.size, starts, row, use[column, row])
        mix.run()
        prices = -np.asarray(mix.getSolution().row_dual)
        minute_prices = prices[machines:]
        priced = problem.cost + problem.work_min * minute_prices
        opening = problem.stop_cost + problem.stop_min * minute_prices
        plan = _best_plans(problem, priced, opening)

    pairs = np.zeros(problem.cost.shape, dtype=bool)
    for plan, weight in zip(plans, np.reshape(mix.getSolution().col_value, (-1, machines)), strict=True):
        used = (plan != LATER) & (weight[problem.machine] > 1e-6)
        pairs[used, plan[used]] = True
    return _with_spares(problem, pairs, priced, opening)


def _with_spares(problem: SlotProblem, pairs: Mask, priced: Floats, opening: Floats) -> Mask:
    """Adds each need's next best slots, at these stops and new ones, to allow an integer solution."""
    stops = np.zeros(opening.shape, dtype=bool)
    np.logical_or.at(stops, problem.machine, pairs)
    stopped, stop_price = stops[problem.machine], opening[problem.machine]
    for cost in (np.where(stopped, priced, np.inf), np.where(stopped, priced, priced + stop_price)):
        near = cost < np.minimum(cost.min(axis=1), problem.later_cost)[:, None] + stop_price
        pairs = pairs | (near & (cost.argsort(axis=1, kind="stable").argsort(axis=1) < _SPARE_SLOTS))
    return pairs


def _best_plans(problem: SlotProblem, priced: Floats, opening: Floats) -> Indices:
    """A shortest path through each machine's stops, where a need goes to a stop beside its best slot."""
    machines, slots = problem.stop_cost.shape
    # Nodes are the slots, between a first and a last that stand for "no stop".
    extra = np.pad(np.minimum(priced - problem.later_cost[:, None], 0), ((0, 0), (1, 1))).astype(np.float32)
    opening = np.pad(opening, ((0, 0), (1, 1)))
    between = np.zeros((machines, slots + 2, slots + 2), dtype=np.float32)
    best = extra.argmin(axis=1)
    for need in np.flatnonzero(best):
        split, row = best[need], extra[need]
        between[problem.machine[need], :split, split:] += np.minimum(row[:split, None], row[split:])
    path_cost = np.zeros((machines, slots + 2))
    came_from = np.zeros((machines, slots + 2), dtype=np.int64)
    for node in range(1, slots + 2):
        ways = path_cost[:, :node] + between[:, :node, node]
        came_from[:, node] = ways.argmin(axis=1)
        path_cost[:, node] = ways.min(axis=1) + opening[:, node]
    stops = np.zeros((machines, slots + 2), dtype=bool)
    at = came_from[:, -1]
    while at.any():
        stops[np.arange(machines), at] = True
        at = came_from[np.arange(machines), at]
    return np.asarray(np.where(stops[problem.machine], extra, 0).argmin(axis=1) - 1)
