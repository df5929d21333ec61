"""A recording gives the same windows, whichever way it comes in."""

import os
import shutil
import time

import numpy as np
import pytest

from tests.support.gateway import CollectingSink, captured, events, noise, plant_of, running, windows
from tests.support.waiting import wait_until
from toolwear.core.vocabulary import Context
from toolwear.datasets.dataset import DatasetRow
from toolwear.datasets.writing import write_dataset
from toolwear.features.extract import extract
from toolwear.life.following import labelled_segments, read_row
from toolwear.life.segments import summarise, window_values_of
from toolwear.signals.channels import ChannelSpec
from toolwear.signals.windows import split_into_windows
from toolwear_services.gateway.history import TickRange
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.recording_windows import cutting_windows


def cut(seconds):
    """With idling, an entry and an exit."""
    return [(2, 20), (1, 200), (1, 500), (seconds, 1000), (1, 500), (1, 200), (2, 20)]


@pytest.mark.parametrize(
    ("modality", "levels"),
    [("force", cut(6.5)), ("force", cut(3) + cut(4)), ("sound", cut(1.5))],
    ids=["one cut", "two cuts", "sound"],
)
def test_a_watched_folder_gives_the_segment_that_predict_makes(tmp_path, modality, levels):
    recordings = [(DatasetRow("a"), [noise(levels, "x", modality, 8000.0)])]
    dataset = write_dataset(tmp_path / "set", recordings, name="trial", channels=[ChannelSpec("x", modality)])
    [predicted] = labelled_segments(read_row(dataset, row) for row in dataset.rows)
    (tmp_path / "in").mkdir()
    os.utime(shutil.copy(dataset.folder / dataset.rows[0].file, tmp_path / "in"), (time.time() - 600,) * 2)
    source = {
        "kind": "folder",
        "path": "in",
        "settle_s": 0.1,
        "channels": [{"name": "x", "modality": modality}],
    }
    with running(plant_of(tmp_path, {"name": "mill", "sources": [source]}), sink := CollectingSink()):
        [end] = wait_until(lambda: events(sink.messages, "stretch"))
    values = [
        window_values_of(
            extract(each.header.stream, each.channels, end.context.conditions), {}, each.header.cutting_share
        )
        for each in windows(sink.messages)
    ]
    assert summarise(values, 1.0, end.context).values == pytest.approx(predicted.segment.values)


@pytest.mark.parametrize("seconds", [3, 30])
def test_a_live_source_leaves_out_the_entry_and_the_exit_as_training_does(seconds):
    channel = noise(cut(seconds), rate_hz=10_000.0)
    trained = [each.channels[0].samples for each in split_into_windows([[channel]])]
    live = [each.channels[0].samples for each in windows(captured([channel]))]
    assert sum(map(len, live)) == pytest.approx(sum(map(len, trained)), rel=0.05)
    assert [each.std() for each in live] == pytest.approx([1000] * len(live), rel=0.05)


def test_a_light_cut_by_the_next_tool_in_a_file_is_not_taken_for_the_exit():
    ticks = [
        TickRange(0, 0, True, ("capture", int(tool)), Context(tool)) for tool in np.repeat(["5", "6"], 30)
    ]
    blocks = [Block((noise([(3, 1000), (3, 100)]),), 0.0)]
    found = cutting_windows(blocks, (0, 6), ticks, lambda each: each.context)
    loads = [(each.context.tool, round(window.channels[0].samples.std(), -2)) for window, each, _ in found]
    assert loads == [("5", 1000)] * 3 + [("6", 100)] * 3
