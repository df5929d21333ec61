"""Entering a replayed data set's wear labels as an operator would, to try retraining without a machine."""

from collections.abc import Sequence
from typing import TypeVar

from toolwear.datasets.dataset import DatasetRow
from toolwear.shop.register.actions import Register
from toolwear.store.learning import segments_of_life
from toolwear.store.register import lives_in_pocket

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Evenly, ending with the last."""
    places = {len(items) * number // count for number in range(1, count + 1)} - {0}
    return [items[place - 1] for place in sorted(places)]


def measure_replayed(register: Register, machine: str, rows: Sequence[DatasetRow], count: int) -> None:
    """`rows` are one tool's, which the planner service has processed."""
    with register.database.read() as connection:
        (life_id,) = lives_in_pocket(connection, machine, rows[0].tool, 1)
        segments = segments_of_life(connection, life_id)
    pairs = zip(rows, segments, strict=True)
    labelled = [(row.wear_um, segment) for row, segment in pairs if row.wear_um is not None]
    for wear_um, segment in spread(labelled, count):
        register.measure(
            machine,
            segment.pocket,
            wear_um,
            segment.end_time,
            note="From the replayed data set.",
            confirmed=True,
        )
