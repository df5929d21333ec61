from functools import reduce

import pytest

from toolwear.core.errors import ToolwearError
from toolwear.life.records import LabelledSegment, Segment
from toolwear.scheduling.row_advice import Prices, RowsSoFar


def row(minutes, **entered):
    return LabelledSegment("a", "a", Segment(minutes), **entered)


def after(*rows):
    return reduce(RowsSoFar.after, rows, RowsSoFar())


def test_a_row_of_no_minutes_does_not_bring_the_next_chance_nearer():
    assert after(row(2), row(5), row(0)).next_chance_min == 5
    assert 0 < after(row(0)).next_chance_min < 0.01


def test_a_check_needs_a_price_and_a_row_after_which_nobody_looked():
    priced = Prices(check_cost_lives=0.05)
    assert after(row(2, gauge_um=90), row(5)).check(priced, True).since_look_min == 5
    assert after(row(2)).check(Prices(), True) is None
    assert after(row(2, gauge_um=90)).check(priced, True) is None
    assert after(row(2, verdict="good")).check(priced, True) is None


@pytest.mark.parametrize("costs", [(0, None), (float("nan"), None), (2, -1), (2, float("nan"))])
def test_costs_that_mean_nothing_are_refused(costs):
    with pytest.raises(ToolwearError, match="must be a number of tools"):
        Prices(*costs)
