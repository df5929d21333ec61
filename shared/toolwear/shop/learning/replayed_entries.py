"""Entering what a replayed data set says of its tools, as an operator would."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

from toolwear.datasets.dataset import DatasetRow
from toolwear.shop.register.actions import Register
from toolwear.store.learning import segments_of_life
from toolwear.store.register import lives_in_pocket

Item = TypeVar("Item")

_NOTE = "From the replayed data set."
_AFTER_LAST_CUT = timedelta(milliseconds=1)


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Evenly, ending with the last."""
    places = {len(items) * number // count for number in range(1, count + 1)} - {0}
    return [items[place - 1] for place in sorted(places)]


def has_entries(rows: Sequence[DatasetRow]) -> bool:
    return any(row.gauge_um is not None or row.verdict or row.ended for row in rows)


def enter_replayed(register: Register, machine: str, rows: Sequence[DatasetRow], labels: int = 0) -> None:
    """`rows` are one tool's, which the planner service has processed.

    So many of its wear `labels` are entered as measurements too.
    """
    with register.database.read() as connection:
        (life_id,) = lives_in_pocket(connection, machine, rows[0].tool, 1)
        segments = segments_of_life(connection, life_id)
    measured = set(spread([row for row in rows if row.wear_um is not None], labels))
    for row, segment in zip(rows, segments, strict=True):
        pocket, time = segment.pocket, segment.end_time
        wear_um = row.wear_um if row in measured and row.gauge_um is None else row.gauge_um
        if wear_um is not None or row.verdict:
            register.measure(machine, pocket, wear_um, time, _NOTE, confirmed=True, verdict=row.verdict)
        if row.ended:
            time += _AFTER_LAST_CUT
            register.change(
                machine,
                pocket,
                reason=row.ended,
                time=time,
                note=_NOTE,
                expected_life=life_id,
                confirmed=True,
            )
