import numpy as np
import pytest

from toolwear.core.vocabulary import Conditions
from toolwear.models.condition_ranges import ConditionRanges


def test_cutters_at_one_speed_and_feed_per_tooth_are_alike_to_the_chip_head():
    small = Conditions(4000, 0.2, 1.0, 2, 10, "steel")
    large = Conditions(1000, 0.6, 5.0, 6, 40, "steel")
    faster = Conditions(2000, 0.6, 5.0, 6, 40, "iron")
    ranges = ConditionRanges.of([small, large, faster])
    of_small, of_large, of_faster = (
        np.dot(ranges.chip_terms(), ranges.inputs(c)) for c in (small, large, faster)
    )
    assert of_small == pytest.approx(of_large)
    assert of_faster - of_large == pytest.approx([np.log(2), 0, 1, -1])
