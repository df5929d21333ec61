"""The order of the change list, and which of its changes the stock covers."""

import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from toolwear.scheduling.records import Forecast, ScheduledChange


def listed(
    changes: Iterable[ScheduledChange], forecasts: Mapping[str, Forecast], stock: Mapping[str, int]
) -> list[ScheduledChange]:
    """By start, then stop by stop. Stock goes to the earliest changes, and among those to the most urgent."""

    def urgency(change: ScheduledChange) -> tuple[object, ...]:
        limit_at = None if change.earlier_changes else forecasts[change.tool].limit_at
        limit_s = limit_at.timestamp() if limit_at else math.inf
        return change.start, change.kind != "broken", change.kind != "worn", limit_s, change.thrown_away_min

    left = dict(stock)
    stops: dict[object, list[ScheduledChange]] = {}
    for change in sorted(changes, key=urgency):
        left_before = left.get(change.tool_type, 1)
        if change.tool_type in left:
            left[change.tool_type] -= 1
        stop = stops.setdefault((change.start, change.machine), [])
        stop.append(change if left_before > 0 else replace(change, lacks="stock"))
    return [change for stop in stops.values() for change in stop]
