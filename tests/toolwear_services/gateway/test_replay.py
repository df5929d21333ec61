from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

import toolwear
from tests.support.gateway import CollectingSink, cutting_s, events, noise, plant_of, windows
from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import DatasetRow
from toolwear.datasets.writing import write_dataset
from toolwear.features.extract import extract
from toolwear.life.following import labelled_segments, read_row
from toolwear.life.segments import LEAST_WEIGHT_S, summarise, window_values_of
from toolwear.signals.channels import ChannelSpec
from toolwear_services.cli import main
from toolwear_services.gateway.replay import replay


@pytest.fixture
def dataset(tmp_path):
    rows = [
        (DatasetRow("a", cutting_min=0.0, wear_um=10.0), [noise([(1, 5), (12, 100)])]),
        (DatasetRow("b", program="O2"), [noise([(2.5, 200)])]),
        (DatasetRow("a", cutting_min=90.0, wear_um=80.0, file="missing.csv"), []),
        (DatasetRow("a", cutting_min=95.0, wear_um=90.0, values={"force_x.rms": 7.0}), []),
    ]
    channels = [ChannelSpec("force_x", "force")]
    return write_dataset(tmp_path / "set", rows, name="trial", channels=channels, simulated=True)


def replayed(dataset, tmp_path, **options):
    sink = CollectingSink()
    replay(dataset, plant_of(tmp_path, {"name": "mill"}), "mill", sink, **options)
    return sink


def time_of(message):
    return getattr(message, "header", message).time


def test_each_row_becomes_the_segment_that_predict_makes_of_it(dataset, tmp_path):
    messages = replayed(dataset, tmp_path).messages
    expected = labelled_segments(read_row(dataset, row) for row in dataset.rows)
    for event, labelled in zip(events(messages, "stretch"), expected, strict=True):
        values = [
            window_values_of(
                each.features or extract("sensors", each.channels, event.context.conditions),
                {},
                each.header.cutting_share,
            )
            for each in windows(messages)
            if each.header.stretch == event.stretch
        ]
        segment = summarise(values, cutting_s([event]) / 60, event.context)
        assert (event.context.tool, segment.program) == (labelled.tool, labelled.segment.program)
        assert segment.values == pytest.approx(labelled.segment.values)
        assert segment.cutting_min == pytest.approx(labelled.segment.cutting_min)
        assert segment.observed_s == pytest.approx(labelled.segment.observed_s, abs=LEAST_WEIGHT_S)


def test_each_tool_is_announced_as_new_before_it_cuts(dataset, tmp_path):
    messages = replayed(dataset, tmp_path).messages
    assert [each.context.tool for each in events(messages, "replacement")] == ["a", "b"]
    for new, first in zip(events(messages, "replacement"), events(messages, "stretch"), strict=False):
        assert new.time < first.stretch_time
    assert all(getattr(each, "header", each).simulated for each in messages)


def test_a_second_replay_follows_the_first_and_neither_reaches_the_future(dataset, tmp_path):
    times = [time_of(each) for _ in range(2) for each in replayed(dataset, tmp_path).messages]
    assert times == sorted(times)
    assert times[-1] <= datetime.now(UTC)


def test_one_tool_can_be_chosen_and_an_unknown_one_is_named(dataset, tmp_path):
    assert [e.context.tool for e in events(replayed(dataset, tmp_path, tools=["b"]).messages, "stretch")] == [
        "b"
    ]
    with pytest.raises(ToolwearError, match="It has: a, b"):
        replayed(dataset, tmp_path, tools=["c"])


def test_the_embedded_replay_needs_no_broker(dataset, tmp_path):
    (tmp_path / "plant.toml").write_text('[[machines]]\nname = "mill"\n')
    result = CliRunner().invoke(
        main, ["replay", str(dataset.folder), str(tmp_path / "plant.toml"), "--embedded"]
    )
    assert "Played 4 of 4 rows (1 unreadable) as mill" in result.stdout, result.exception


def test_measurements_verdicts_and_ends_become_entries(tmp_path):
    said = [{"gauge_um": 80.0}, {"verdict": "near_end"}, {"gauge_um": 310.0, "ended": "worn"}]
    rows = [(DatasetRow("a", cutting_min=5.0 * n, **one), []) for n, one in enumerate(said, 1)]
    rows.append((DatasetRow("b", cutting_min=4.0, ended="scheduled"), []))
    write_dataset(tmp_path / "set", rows, name="trial", channels=[], simulated=True)
    (tmp_path / "plant.toml").write_text('[[machines]]\nname = "mill"\n')
    arguments = ["replay", str(tmp_path / "set"), str(tmp_path / "plant.toml"), "--embedded"]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    plant = toolwear.open_plant(tmp_path / "plant.toml")
    measured, verdicts, lives = plant.measurements(), plant.verdicts(), plant.lives()
    assert sorted(zip(measured["age_min"], measured["wear_um"], strict=True)) == [(5, 80), (15, 310)]
    assert (verdicts["age_min"], verdicts["verdict"]) == ([10], ["near_end"])
    ends = {
        reason: age_min
        for reason, age_min in zip(lives["end_reason"], lives["cutting_min"], strict=True)
        if reason
    }
    assert ends == {"worn": 15, "scheduled": 4}
