import numpy as np
import pytest

from toolwear.core.vocabulary import Conditions
from toolwear.models.condition_ranges import ConditionRanges

SMALL = Conditions(4000, 0.2, 1.0, 2, 10, "steel")
LARGE = Conditions(1000, 0.6, 5.0, 6, 40, "steel", "wet")
FASTER = Conditions(2000, 0.6, 5.0, 6, 40, "iron", "dry")
RANGES = ConditionRanges.of([SMALL, LARGE, FASTER])


def test_cutters_at_one_cutting_speed_have_one_product():
    speed = RANGES.log_product({"spindle_rpm": 1, "diameter_mm": 1})
    of_small, of_large, of_faster = (np.dot(speed, RANGES.inputs(one)) for one in (SMALL, LARGE, FASTER))
    assert of_small == pytest.approx(of_large)
    assert of_faster - of_large == pytest.approx(np.log(2))


def test_the_inputs_show_which_conditions_are_known():
    inputs = np.array(RANGES.inputs(Conditions(feed_mm_rev=0.3, material="oak", coolant="Wet")))
    assert [inputs[places].sum() for places in RANGES.known_inputs()] == [0, 1, 0, 0, 0, 0, 1]
