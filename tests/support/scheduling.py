"""Small plants and tools for the schedule's tests."""

from datetime import UTC, datetime, timedelta
from statistics import NormalDist

import numpy as np

from toolwear.life.records import LIFE_LEVELS
from toolwear.plant.file import Plant
from toolwear.scheduling.records import MachineToPlan, ToolToPlan

MONDAY = datetime(2027, 1, 4, tzinfo=UTC)
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]
DAY_SHIFT = {
    "name": "Day",
    "days": WEEKDAYS,
    "start": "06:00",
    "end": "18:00",
    "breaks": [{"start": "12:00", "end": "13:00"}],
}
DAYS_ONLY = {"shifts": [DAY_SHIFT]}
LIGHTS_OUT = {"shifts": [DAY_SHIFT], "unattended": [{"days": WEEKDAYS, "start": "18:00", "end": "06:00"}]}
_SCORES = np.array([NormalDist().inv_cdf(level) for level in LIFE_LEVELS])


def at(hours):
    """Counted from Monday 00:00 UTC."""
    return MONDAY + timedelta(hours=hours)


def normal_life(mean_min, sd_min):
    return np.maximum(mean_min + sd_min * _SCORES, 0)


def plant_with(calendar=None, timezone="UTC", **schedule):
    return Plant.model_validate({"calendar": calendar or {}, "schedule": schedule, "timezone": timezone})


def tool(key, left_min, sd_min=2.0, *, life_min=200, **fields):
    """It cuts 10 minutes in each hour that its machine runs program O1."""
    defaults = {
        "tool_type": "end mill",
        "shares": {"O1": 1 / 6},
        "new_life_min": normal_life(life_min, sd_min),
    }
    remaining = None if left_min is None else normal_life(left_min, sd_min)
    return ToolToPlan(key=key, label=key, remaining_min=remaining, **defaults | fields)


def machine(*tools, name="mill", **fields):
    return MachineToPlan(name, tools, **{"program": "O1", "minutes_per_part": {"O1": 12.0}} | fields)
