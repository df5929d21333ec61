"""How far a watched folder and a live source differ from `predict` on the same recordings.

Usage: python -m benchmarks.live_windows DATASET MODEL [TOOL...]
"""

import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np

from toolwear.core.vocabulary import Context
from toolwear.datasets.dataset import Dataset, DatasetRow, load_dataset
from toolwear.datasets.recordings import read_row_channels
from toolwear.features.extract import extract
from toolwear.life.following import follow, labelled_segments, read_row
from toolwear.life.records import LabelledSegment
from toolwear.life.segments import summarise, window_values_of
from toolwear.messages.codec import decode
from toolwear.messages.records import Envelope, Message, Window
from toolwear.models.bundle import load_bundle
from toolwear.plant.file import Plant
from toolwear.plant.machines import GatewaySettings, Machine
from toolwear_services.gateway.capture import Capture, MachineProfile
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.replay import rows_to_replay
from toolwear_services.gateway.service import run_gateway

SPACING_S = 1000.0  # between two files' times, by which a window's row is found
Windows = list[list[Window]]  # of each row


def windows_in(messages: Sequence[Message]) -> list[Window]:
    return [each for each in messages if isinstance(each, Window)]


def through_a_folder(dataset: Dataset, folder: Path) -> Windows:
    (folder / "in").mkdir()
    origin_s = time.time() - SPACING_S * (len(dataset.rows) + 1)
    for number, row in enumerate(dataset.rows):
        source = dataset.folder / (row.file or "")
        copy = shutil.copyfile(source, folder / "in" / f"{number}{''.join(source.suffixes)}")
        os.utime(copy, (origin_s + SPACING_S * (number + 1),) * 2)
    channels = [
        {"name": each.name, "modality": each.modality, "kind": each.kind, "column": each.column}
        for each in dataset.channels
    ]
    settings = {"kind": "folder", "path": "in", "rate_hz": dataset.rate_hz, "settle_s": 0.1}
    machine = {"name": "mill", "tool": "1", "sources": [settings | {"channels": channels}]}
    plant = Plant.model_validate(
        {"machines": [machine], "gateway": {"heartbeat_s": 1}}, context={"folder": folder}
    )
    messages: list[Message] = []
    stop = Event()

    class UntilAllAreTaken:
        def deliver(self, envelopes: Sequence[Envelope]) -> None:
            messages.extend(decode(each.payload) for each in envelopes)
            lists = folder.rglob("folder-*.jsonl")
            if sum(each.read_bytes().count(b'"done":true') for each in lists) == len(dataset.rows):
                stop.set()

    run_gateway(plant, UntilAllAreTaken(), stop)
    by_row: Windows = [[] for _ in dataset.rows]
    for window in windows_in(messages):
        by_row[int((window.header.time.timestamp() - origin_s) // SPACING_S)].append(window)
    return by_row


def as_a_live_source(dataset: Dataset) -> Iterator[list[Window]]:
    """By the signals alone, with what was learnt from the rows before."""
    profile = MachineProfile()
    for row in dataset.rows:
        channels = read_row_channels(dataset, row)
        capture = Capture(Machine(name="mill"), GatewaySettings(), 0.0, profile, assume_cutting=True)
        capture.add(Block(tuple(channels), 0.0))
        yield windows_in(capture.close(channels[0].duration_s))


def segment_of(row: DatasetRow, windows: Sequence[Window], predicted: LabelledSegment) -> LabelledSegment:
    """With the row's cutting time, since a recording is only a sample of its row."""
    values = [
        window_values_of(extract("sensors", each.channels, row.conditions), {}, each.header.cutting_share)
        for each in windows
    ]
    context = Context(row.tool, row.program or "", row.operation or "", row.conditions)
    return replace(predicted, segment=summarise(values, predicted.segment.cutting_min, context))


def main(folder: Path, model: Path, tools: Sequence[str]) -> None:
    dataset, tracker = load_dataset(folder), load_bundle(model).tracker
    dataset = dataset.subset(rows_to_replay(dataset, tools))
    assert tracker, "The model needs a tracker."
    predicted = list(labelled_segments(read_row(dataset, row) for row in dataset.rows))

    def wear_um(segments: Sequence[LabelledSegment]) -> list[float]:
        estimates = [tracker.estimate(state) for state in follow(tracker, segments)]
        if None in estimates:
            raise SystemExit("The model gives no wear for these tools, as it was not trained on their like.")
        return [estimate.wear_um for estimate in estimates]

    with tempfile.TemporaryDirectory() as scratch:
        ways = {"watched folder": through_a_folder(dataset, Path(scratch))}
    ways["live source"] = list(as_a_live_source(dataset))
    for way, windows in ways.items():
        live = list(map(segment_of, dataset.rows, windows, predicted))
        shares = defaultdict(list)
        for one, other in zip(predicted, live, strict=True):
            for name in one.segment.values.keys() & other.segment.values.keys():
                value = one.segment.values[name]
                shares[name.rpartition(".")[2]].append(
                    abs(other.segment.values[name] - value) / (abs(value) or 1)
                )
        print(f"{way}: {sum(not each for each in windows)} of {len(windows)} rows without windows")
        for statistic, each in sorted(shares.items()):
            print(
                "  {:9} median {:6.1%}, 90th percentile {:6.1%}".format(
                    statistic, *np.quantile(each, [0.5, 0.9])
                )
            )
        apart_um = np.abs(np.subtract(wear_um(live), wear_um(predicted)))
        print(f"  wear      mean {apart_um.mean():.1f} um, most {apart_um.max():.1f} um")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
