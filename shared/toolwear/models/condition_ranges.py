"""The cutting conditions that a network was trained on."""

import math
from collections.abc import Iterable, Mapping
from itertools import count

import msgspec

from toolwear.core.vocabulary import Conditions

_NUMBERS = ("spindle_rpm", "feed_mm_rev", "depth_mm", "teeth", "diameter_mm")
_NAMES = ("material", "coolant")
_UNFAMILIAR_RATIO = 1.5  # beyond the training range


class ConditionRanges(msgspec.Struct, frozen=True):
    numbers: dict[str, tuple[float, float]] = {}  # least and greatest
    names: dict[str, tuple[str, ...]] = {}

    @classmethod
    def of(cls, conditions: Iterable[Conditions]) -> "ConditionRanges":
        seen = set(conditions)
        numbers = {field: [value for one in seen if (value := _number(one, field))] for field in _NUMBERS}
        names = {field: {_name(one, field) for one in seen} - {""} for field in _NAMES}
        return cls(
            {field: (float(min(values)), float(max(values))) for field, values in numbers.items() if values},
            {field: tuple(sorted(values)) for field, values in names.items() if values},
        )

    def are_unfamiliar(self, conditions: Conditions) -> bool:
        for field, (least, greatest) in self.numbers.items():
            value = _number(conditions, field)
            if value and not least / _UNFAMILIAR_RATIO <= value <= greatest * _UNFAMILIAR_RATIO:
                return True
        return any(_name(conditions, field) not in ("", *seen) for field, seen in self.names.items())

    def inputs(self, conditions: Conditions) -> list[float]:
        """Two for each number (known, and its size) and one for each name; 0 where not known."""
        inputs: list[float] = []
        for field, (least, greatest) in self.numbers.items():
            value = _number(conditions, field)
            half_range = _half_range(least, greatest)
            clipped = min(max(value or least, least), greatest)
            inputs += [1, math.log(clipped / math.sqrt(least * greatest)) / half_range] if value else [0, 0]
        for field, names in self.names.items():
            inputs += [_name(conditions, field) == name for name in names]
        return inputs

    def name_inputs(self) -> dict[str, list[int]]:
        """For each condition that is a name, the places of its values in `inputs`."""
        places = count(2 * len(self.numbers))
        return {field: [next(places) for _ in names] for field, names in self.names.items()}

    def known_inputs(self) -> list[list[int]]:
        """For each condition, the places in `inputs` of which one is 1 where it is known."""
        return [[2 * place] for place in range(len(self.numbers))] + list(self.name_inputs().values())

    def log_product(self, powers: Mapping[str, int]) -> list[float]:
        """Weights on `inputs` that give the logarithm of a product of powers, less a constant."""
        weights = [0.0] * len(self.inputs(Conditions()))
        for place, (field, span) in enumerate(self.numbers.items()):
            weights[2 * place + 1] = powers.get(field, 0) * _half_range(*span)
        return weights


def _half_range(least: float, greatest: float) -> float:
    """A nearly constant condition is not scaled up: it would only identify the training tools."""
    return max(math.log(greatest / least) / 2, math.log(_UNFAMILIAR_RATIO))


def _number(conditions: Conditions, field: str) -> float | None:
    value: float | None = getattr(conditions, field)
    return value if value is not None and 0 < value < math.inf else None


def _name(conditions: Conditions, field: str) -> str:
    return (getattr(conditions, field) or "").strip().casefold()
