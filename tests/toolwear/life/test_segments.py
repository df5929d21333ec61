import pytest

from toolwear.core.inference import Inference
from toolwear.core.vocabulary import SENSOR_FAULT, UNFAMILIAR, UNREADABLE, Conditions, Context
from toolwear.datasets.dataset import DatasetRow, load_dataset
from toolwear.life.following import RowClock, labelled_segments, read_row
from toolwear.life.records import WindowValues
from toolwear.life.segments import merge_inferences, summarise


def window(cutting_s, values, faults=None, feed=None, stream="sensors"):
    return WindowValues(stream, cutting_s, Conditions(feed_mm_rev=feed), values, faults or {}, {})


def test_values_and_feed_are_weighted_by_cutting_time():
    windows = [window(3, {"force.rms": 10}, feed=0.1), window(1, {"force.rms": 30}, feed=0.3)]
    stated = Context(operation="rough", conditions=Conditions(feed_mm_rev=0.5, depth_mm=2))
    segment = summarise([*windows, window(3.5, {"mic.rms": 1}, stream="sound")], 0.5, stated)
    assert segment.values == {"force.rms": 15, "mic.rms": 1}
    assert (segment.conditions.feed_mm_rev, segment.conditions.depth_mm) == (pytest.approx(0.15), 2)
    assert (segment.observed_s, segment.operation) == (4, "rough")


@pytest.mark.parametrize(("good", "kept"), [(3, True), (1, False)])
def test_a_channel_that_mostly_failed_loses_its_remaining_values(good, kept):
    windows = [window(1, {"force.rms": 1})] * good + [window(1, {}, {"force": "clipped"})] * 2
    segment = summarise(windows, 1, Context())
    assert ("force.rms" in segment.values) == kept
    assert segment.faults == {"force": "clipped"} and SENSOR_FAULT in segment.flags


def test_inferences_merge_head_by_head_and_a_brief_flag_is_dropped():
    inferences = [
        Inference(100, flags=(UNFAMILIAR,)),
        Inference(200),
        Inference(chip_probabilities=(1, 0, 0, 0)),
    ]
    assert merge_inferences(inferences, [1, 3, 1]) == Inference(175, chip_probabilities=(1, 0, 0, 0))
    assert merge_inferences([]) is None


def test_the_row_clock_bridges_missing_times_and_never_runs_back():
    clock = RowClock()
    rows = [("a", 2.0, 10), ("b", None, 0), ("a", None, 30), ("a", 6.0, 10), ("a", 5.0, 10), ("a", 7.0, 10)]
    minutes = [
        clock.minutes(DatasetRow(tool, cutting_min=total), recorded_s) for tool, total, recorded_s in rows
    ]
    assert minutes == [2, 1, 0.5, 3.5, 0, 1]


def test_a_lost_recording_without_a_cutting_time_counts_as_the_one_before():
    clock = RowClock()
    assert [clock.minutes(DatasetRow("a", file="x.wav"), seconds) for seconds in (0, 3, 0)] == [0, 0.05, 0.05]


def test_a_missing_recording_gives_a_flagged_segment_that_keeps_its_cutting_time(tmp_path):
    (tmp_path / "dataset.toml").write_text(
        'name = "x"\nrate_hz = 100\n[[channels]]\nname = "f"\nmodality = "force"\n'
    )
    (tmp_path / "cuts.csv").write_text("tool,file,cutting_min\nT1,gone.csv,4\n")
    dataset = load_dataset(tmp_path)
    row = read_row(dataset, dataset.rows[0])
    [labelled] = labelled_segments([row])
    assert "gone.csv" in row.problem
    assert (labelled.segment.cutting_min, labelled.segment.flags) == (4, (UNREADABLE,))
