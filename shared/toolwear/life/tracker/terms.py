"""Cutting conditions as a vector of terms, on which wear rates and signals are regressed."""

import math

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import Conditions
from toolwear.life.records import Segment

Array = NDArray[np.float64]
COVARIATES = ("spindle_rpm", "feed_mm_rev")  # these change within an operation
NUMBERS = (*COVARIATES, "depth_mm", "diameter_mm", "teeth", "width_mm")
CATEGORY_KINDS = ("material", "coolant")
OPERATION, MACHINE, TOOL_TYPE = "operation", "machine", "tool_type"
LEAST_VARIANCE = 0.01  # a condition that hardly varied in training does not predict the others
FAMILIAR_MARGIN = 0.2  # in the logarithm of a condition, beyond the training range
OTHER_SETUP_MARGIN = 1.0  # likewise, and as far again as that range is wide


def log_numbers(conditions: Conditions) -> dict[str, float]:
    """The logarithm of each numeric condition that is known."""
    known = ((name, getattr(conditions, name)) for name in NUMBERS)
    return {name: math.log(value) for name, value in known if value is not None and 0 < value < math.inf}


def categories_of(segment: Segment) -> dict[str, str]:
    """Material, coolant, machine, tool type and operation, where known."""
    words = [(kind, getattr(segment.conditions, kind)) for kind in CATEGORY_KINDS]
    words += [(MACHINE, segment.machine), (TOOL_TYPE, segment.tool_type)]
    found = {kind: word.strip().casefold() for kind, word in words if word}
    if segment.program or segment.operation:
        found[OPERATION] = f"{segment.program}/{segment.operation}"
    return found


class NumericCondition(msgspec.Struct, frozen=True):
    """The logarithm of a condition in training."""

    name: str
    centre: float
    sd: float
    low: float
    high: float
    within_sd: float = msgspec.field(default=0.0, name="swing")  # within one tool's operation


class CategoricalCondition(msgspec.Struct, frozen=True):
    kind: str
    name: str
    share: float  # of the training segments


class ConditionTerms(msgspec.Struct, frozen=True):
    numbers: tuple[NumericCondition, ...]
    categories: tuple[CategoricalCondition, ...]
    covariance: tuple[tuple[float, ...], ...] = ()  # of the terms, between training tools

    @property
    def kinds(self) -> list[str]:
        return [one.name for one in self.numbers] + [one.kind for one in self.categories]

    def of(self, segment: Segment) -> Array:
        """Zero is typical, and stands for whatever is not known or was not in training."""
        numbers, found = log_numbers(segment.conditions), categories_of(segment)
        matched = {one.kind for one in self.categories if found.get(one.kind) == one.name}
        return np.array(
            [numbers.get(one.name, one.centre) - one.centre for one in self.numbers]
            + [
                (found[one.kind] == one.name) - one.share if one.kind in matched else 0.0
                for one in self.categories
            ]
        )

    def unknown(self, segment: Segment) -> Array:
        """The standard deviation of each term that `of` had to take as typical, and 0 for the others."""
        numbers, found = log_numbers(segment.conditions), categories_of(segment)
        matched = {one.kind for one in self.categories if found.get(one.kind) == one.name}
        return np.array(
            [0.0 if one.name in numbers else one.sd for one in self.numbers]
            + [
                0.0 if one.kind in matched else math.sqrt(abs(one.share * (1 - one.share)))
                for one in self.categories
            ]
        )

    def imputed(self, segment: Segment) -> Array:
        """As `of`, but a condition that is not known is what went with the known ones in training.

        A slow spindle in an unfamiliar material more likely means a tough material than a long life.
        """
        terms, is_condition = self.of(segment), ~np.isin(self.kinds, (OPERATION, MACHINE, TOOL_TYPE))
        missing = (self.unknown(segment) > 0) & is_condition
        if self.covariance and missing.any():
            covariance, known = np.array(self.covariance), is_condition & ~missing
            among = covariance[np.ix_(known, known)] + LEAST_VARIANCE * np.eye(known.sum())
            terms[missing] = covariance[np.ix_(missing, known)] @ np.linalg.solve(among, terms[known])
        return terms

    def is_complete(self, segment: Segment) -> bool:
        """Whether every condition that varied in training is known."""
        unknown_sds = zip(self.kinds, self.unknown(segment).tolist(), strict=True)
        return all(sd < 0.05 for kind, sd in unknown_sds if kind not in (OPERATION, TOOL_TYPE))

    def is_familiar(self, segment: Segment) -> bool:
        numbers, found = log_numbers(segment.conditions), categories_of(segment)
        for one in self.numbers:
            if (
                not one.low - FAMILIAR_MARGIN
                <= numbers.get(one.name, one.centre)
                <= one.high + FAMILIAR_MARGIN
            ):
                return False
        for kind in CATEGORY_KINDS:
            names = [one.name for one in self.categories if one.kind == kind]
            if names and kind in found and found[kind] not in names:
                return False
        return True

    def is_other_setup(self, segment: Segment) -> bool:
        """Whether its cutter, material or conditions are so new that training says nothing of its wear."""
        numbers = log_numbers(segment.conditions)
        for one in self.numbers:
            margin = (
                one.high - one.low + (FAMILIAR_MARGIN if one.name == "diameter_mm" else OTHER_SETUP_MARGIN)
            )
            if not one.low - margin <= numbers.get(one.name, one.centre) <= one.high + margin:
                return True
        materials = [one.name for one in self.categories if one.kind == "material"]
        return len(materials) == 1 and categories_of(segment).get("material") not in (None, *materials)

    def tolerances(self) -> list[float]:
        """How far each covariate's effect is known: as far as it varied within an operation in training."""
        within_sds = {one.name: one.within_sd for one in self.numbers}
        return [min(max(4 * within_sds.get(name, 0.0), 0.05), 0.4) for name in COVARIATES]
