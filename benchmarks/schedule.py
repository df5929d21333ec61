"""How long the schedule takes, and how steady it is under noise, on made-up fleets.

Usage: python -m benchmarks.schedule
"""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import NormalDist

import numpy as np

from toolwear.life.records import LIFE_LEVELS
from toolwear.plant.file import Plant
from toolwear.scheduling.plan import plan
from toolwear.scheduling.records import MachineToPlan, Schedule, ToolToPlan

NOW = datetime(2027, 1, 4, 7, 5, tzinfo=UTC)
SCORES = np.array([NormalDist().inv_cdf(level) for level in LIFE_LEVELS])
CALENDAR = {
    "shifts": [
        {"name": "Early", "start": "06:00", "end": "14:00", "breaks": [{"start": "10:00", "end": "10:30"}]},
        {"name": "Late", "start": "14:00", "end": "22:00", "breaks": [{"start": "18:00", "end": "18:30"}]},
    ],
    "unattended": [{"start": "22:00", "end": "06:00"}],
}


def fleet(machines: int, tools: int, life_min: float, seed: int) -> list[MachineToPlan]:
    random = np.random.default_rng(seed)

    def tool(machine: int, pocket: int, share: float) -> ToolToPlan:
        life = life_min * random.lognormal(0, 0.4)
        left = life * random.uniform(0.02, 1)
        return ToolToPlan(
            key=f"{machine}.{pocket}",
            label=f"T{pocket}",
            tool_type=f"type {random.integers(40)}",
            remaining_min=np.maximum(left + (0.05 * life + 0.12 * left) * SCORES, 0),
            new_life_min=life * (1 + 0.17 * SCORES),
            shares={"O1": share},
            cost=random.uniform(20, 150),
            change_min=int(random.integers(2, 6)),
            sister_group="a" if pocket < 2 else "",
            condition="worn" if random.random() < 0.005 else "usable",
        )

    return [
        MachineToPlan(
            f"M{machine}",
            tuple(tool(machine, *use) for use in enumerate(0.7 * random.dirichlet(np.full(tools, 2)))),
            program="O1",
        )
        for machine in range(machines)
    ]


def with_noise(machines: list[MachineToPlan], seed: int) -> list[MachineToPlan]:
    random = np.random.default_rng(seed)
    return [
        replace(
            m,
            tools=tuple(replace(t, remaining_min=t.remaining_min * random.normal(1, 0.03)) for t in m.tools),
        )
        for m in machines
    ]


def moved(before: Schedule, after: Schedule) -> float:
    starts = {change.key: change.start for change in after.entries}
    return float(np.mean([starts.get(change.key) != change.start for change in before.entries]))


def main() -> None:
    print(
        "| Machines x tools | Life, min | Technicians | Stock a type | Entries | Stops | Unmet "
        "| CPU, s | Again, s | Moved by 3% noise | Without the last plan |"
    )
    for seed, (machines, tools, life_min, technicians, each) in enumerate(
        [
            (6, 10, 90, 1, None),
            (20, 30, 120, 2, None),
            (200, 30, 240, 10, None),
            (200, 30, 60, 30, None),
            (200, 30, 120, 8, 40),
            (200, 30, 60, 3, 20),
        ]
    ):
        plant = Plant.model_validate({"calendar": CALENDAR, "schedule": {"technicians": technicians}})
        stock = {f"type {number}": each for number in range(40)} if each else {}
        exact = fleet(machines, tools, life_min, seed)
        noisy, soon = with_noise(exact, seed), NOW + timedelta(minutes=1)
        began = time.process_time()
        first = plan(plant, exact, NOW, stock=stock)
        between = time.process_time()
        second = plan(plant, noisy, soon, stock=stock, previous={e.key: e.start for e in first.entries})
        ended = time.process_time()
        afresh = plan(plant, noisy, soon, stock=stock)
        stops = len({(change.machine, change.start) for change in first.entries})
        print(
            f"| {machines} x {tools} | {life_min} | {technicians} | {each or 'ample'} "
            f"| {len(first.entries)} | {stops} | {len(first.unmet)} "
            f"| {between - began:.2f} | {ended - between:.2f} "
            f"| {moved(first, second):.0%} | {moved(first, afresh):.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
