"""A simulated shop that does what the change list says, through the real planner service."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from tests.support.shop import Shop
from toolwear.core.vocabulary import Conditions, Context
from toolwear.features.records import Features
from toolwear.messages.builder import MessageBuilder, TimeMapping
from toolwear.messages.records import Window
from toolwear.simulation.production import Operator, ProductionTool, draw_drives
from toolwear.store.overview import list_due

START = datetime(2025, 1, 6, 6, tzinfo=UTC)
TURN_MIN, CUT_MIN = 10, 8.0  # in each slot, each of the machine's tools has one turn and cuts so long in it


@dataclass
class Life:
    tool: ProductionTool
    checks: int = 0

    @property
    def used(self):
        return min(self.tool.age_min / self.tool.life_min, 1.0)

    @property
    def is_late(self):
        return self.tool.age_min > self.tool.life_min


class Pocket:
    """The tools of one type, one after another."""

    def __init__(self, seed, number, nominal_share, slots_a_life):
        self._seed, rng = (seed, number), np.random.default_rng([seed, number])
        self.pocket = str(1 + number)
        self.median_min, self._drives = CUT_MIN * slots_a_life * rng.uniform(0.9, 1.1), draw_drives(rng)
        self.name, self.nominal_min = f"Type {number}", nominal_share * self.median_min
        self.lives = [Life(self.tool(0))]

    def tool(self, number):
        return ProductionTool(np.random.default_rng([*self._seed, 1 + number]), self.median_min, self._drives)

    def by_counter(self, count):
        """The same tools, each changed the moment that it reaches the nominal life."""
        lives = [Life(self.tool(number)) for number in range(count)]
        for life in lives:
            life.tool.cut(min(self.nominal_min, life.tool.bad_parts_min))
        return lives


class ClosedLoop:
    def __init__(self, database, seed, types, nominal_share, slots_a_life=20, loads=True, **schedule):
        self.pockets = [Pocket(seed, number, nominal_share, slots_a_life) for number in range(types)]
        self._slot_min = TURN_MIN * types
        self.shop = Shop(
            database,
            [{"name": one.name, "nominal_life_min": one.nominal_min, "cost": 50} for one in self.pockets],
            machines=[{"name": "mill"}],
            calendar={"shifts": [{"start": "06:00", "end": "06:00"}]},
            schedule={"slot_min": self._slot_min, "technicians": 2, **schedule},
        )
        self._builder = MessageBuilder("mill", capture_id="a", time_mapping=TimeMapping(START.timestamp()))
        self._operators = [Operator(np.random.default_rng([seed, 1000 + shift])) for shift in range(3)]
        self._loads, self._slot = loads, 0
        for one in self.pockets:
            self.shop.register.mount("mill", one.pocket, tool_type=one.name, age_min=0, time=START)

    @property
    def now(self):
        return START + timedelta(minutes=self._slot_min * self._slot)

    def run(self, lives):
        """Until so many lives of each type have ended."""
        while any(len(one.lives) <= lives for one in self.pockets):
            self.shop.send(message for one in self.pockets for message in self._cut(one))
            self._slot += 1
            self._attend(self._operators[self._slot * self._slot_min // 480 % 3])
        return [one.lives[:lives] for one in self.pockets]

    def _cut(self, one):
        builder, tool = self._builder, one.lives[-1].tool
        start_s = 60 * (self._slot_min * self._slot + TURN_MIN * (int(one.pocket) - 0.9))
        age_min, loads = tool.age_min, tool.cut(CUT_MIN)
        cut_s, windows = 60 * (tool.age_min - age_min), []
        builder.begin(start_s, Context(one.pocket, "O1", "rough"))
        if self._loads:
            values = {f"{name}.mean": load for name, load in loads.items()}
            header = builder.header("sensors", start_s, 60.0, round(start_s))
            windows.append(Window(header, features=Features("sensors", 60.0, Conditions(), values, {})))
        builder.cut(cut_s)
        return [*windows, builder.end(start_s + cut_s)]

    def _attend(self, operator):
        """At a slot's start: what has failed, then the checks, and then the changes that are still listed."""
        for one in self.pockets:
            tool = one.lives[-1].tool
            if tool.is_broken or tool.age_min >= tool.bad_parts_min:
                self._change(one, "broken" if tool.is_broken else "worn", None)
        due = self._due()
        verdicts = {one: operator.judge(one.lives[-1].tool) for one, is_check in due.items() if is_check}
        for one, verdict in verdicts.items():
            one.lives[-1].checks += 1
            time = self.now - timedelta(seconds=1)
            self.shop.register.measure("mill", one.pocket, verdict=verdict, time=time, confirmed=True)
        for one in self._due() if verdicts else due:
            verdict = verdicts.get(one) or operator.judge(one.lives[-1].tool)
            self._change(one, "worn" if verdict == "spent" else "scheduled", verdict)

    def _due(self):
        self.shop.planner.cycle(self.now, replan=True)
        listed = {d.tool_type: d for d in self.shop.read(list_due, None, self.now) if not d.earlier_changes}
        return {one: listed[one.name].check_first for one in self.pockets if one.name in listed}

    def _change(self, one, reason, verdict):
        found = {"reason": reason, "verdict": verdict}
        self.shop.register.change("mill", one.pocket, **found, time=self.now, confirmed=True)
        one.lives.append(Life(one.tool(len(one.lives))))
