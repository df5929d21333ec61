import pytest

from tests.support.alerts import NOW, cut, minutes, tool_inputs
from toolwear.core.vocabulary import Conditions
from toolwear.plant.alerts import AlertSettings
from toolwear.shop.alerts.machine_rules import channel_evidence
from toolwear.shop.alerts.tool_rules import tool_evidence

STEADY = [cut()] * 5


def kinds(segments, **fields):
    tool, settings = tool_inputs(segments, **fields), AlertSettings()
    return [evidence.kind for evidence in (*tool_evidence(tool, settings), *channel_evidence(tool, settings))]


def kinds_ever(segments, **fields):
    """After any of the segments."""
    ends = range(1, len(segments) + 1)
    return {kind for n in ends for kind in kinds(segments[:n], until=minutes(n - len(segments)), **fields)}


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ([0.5, 0.5, 1.2], []),
        ([0.9, 0.9], []),
        ([0.9, 0.8, 0.9, 0.9], []),
        ([0.5, 0.9, 0.9, 1.2], ["nearing_limit"]),
        ([0.9, 1.0, 1.1, 1.1], ["worn"]),
        ([None, None, None], []),
    ],
)
def test_wear_must_persist(shares, expected):
    assert kinds([cut(share) for share in shares]) == expected


def test_an_estimate_too_uncertain_to_rule_out_a_good_tool_notifies_nobody():
    assert kinds([cut(0.9)] * 3, least_used=0.6) == []
    assert kinds([cut(0.9)] * 3, least_used=0.75) == ["nearing_limit"]
    (evidence,) = tool_evidence(tool_inputs([cut(1.1)] * 3, least_used=0.6), AlertSettings())
    assert (evidence.message, evidence.notifies) == ("T1 may have reached its wear limit. Change it.", False)


def test_two_long_segments_are_enough_and_one_never_is():
    early, late = cut(0.5, cutting_min=5), cut(1.1, cutting_min=5)
    assert (kinds([early, late]), kinds([early, late, late])) == ([], ["worn"])


def test_sound_alone_raises_no_worn_alert():
    assert kinds([cut(1.3)] * 3, sound_only=True) == ["nearing_limit"]


def test_a_measurement_needs_no_persistence_and_outranks_earlier_estimates():
    assert kinds([], measured=(NOW, 1.05), sound_only=True) == ["worn"]
    assert kinds([cut(1.1)] * 3, measured=(NOW, 0.5)) == []
    assert kinds([cut(1.1)] * 3, measured=(minutes(-10), 0.5)) == ["worn"]


@pytest.mark.parametrize("load", [1.7, 0.1])
@pytest.mark.parametrize("count", [2, 20])
def test_a_lasting_step_in_the_load_is_breakage(load, count):
    assert kinds_ever(STEADY + [cut(load=load)] * count) == {"breakage"}


@pytest.mark.parametrize(
    "after",
    [
        pytest.param([cut(load=3), cut(), cut(load=3), cut()], id="spikes"),
        pytest.param([cut(load=1.04**n) for n in range(30)], id="steady wear"),
        pytest.param([cut(load=3, operation="slot")] * 6, id="another operation"),
        pytest.param([cut(program="O2")] * 20 + [cut(load=1.7)] * 3, id="wear while another program ran"),
        pytest.param([cut(load=0.6)] * 6, id="a new tool that nobody entered"),
    ],
)
def test_other_changes_in_the_load_are_not_breakage(after):
    assert not kinds_ever(STEADY + after)


def test_a_higher_feed_or_a_remounted_sensor_is_not_breakage():
    slow, fast = (Conditions(feed_mm_rev=feed) for feed in (0.1, 0.2))
    assert not kinds_ever([cut(conditions=slow)] * 5 + [cut(load=1.7, conditions=fast)] * 3)
    assert not kinds_ever(STEADY + [cut(load=1.7)] * 3, rebaselined_at=minutes(-2.5))


def test_only_a_lasting_change_of_chip_form_within_an_operation_counts():
    long, short = cut(chip="continuous"), cut(chip="serrated")
    assert kinds([long] * 10 + [short] * 10) == ["chip_change"]
    assert kinds([long] * 10 + [short] * 2) == []
    assert kinds([long, short] * 10) == []
    assert kinds([long] * 10 + [cut(chip="serrated", operation="slot")] * 10) == []


def test_a_sensor_fault_must_persist():
    dead = cut(faults={"force": "dead"})
    assert kinds([dead, cut(), dead, dead]) == []
    assert kinds([cut(), dead, dead, dead]) == ["sensor_fault"]
