"""National Instruments' TDMS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nptdms import TdmsFile

from toolwear.files.recordings import limits
from toolwear.files.recordings.packing import open_seekable
from toolwear.files.recordings.source import Blocks, Column, OpenRecording


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with open_seekable(path) as file, TdmsFile.open(file) as tdms:
        channels = [
            channel
            for group in tdms.groups()
            for channel in group.channels()
            if len(channel) and channel.dtype.kind in "biuf"
        ]

        def blocks(positions: Sequence[int]) -> Blocks:
            chosen = [channels[position] for position in positions]
            # Each channel advances by the same share, so that different rates stay in step.
            steps = 1 + 8 * sum(map(len, chosen)) // limits.BLOCK_BYTES
            for step in range(steps):
                yield [one[len(one) * step // steps : len(one) * (step + 1) // steps] for one in chosen]

        yield OpenRecording([_column_of(channel) for channel in channels], blocks)


def _column_of(channel: Any) -> Column:
    step_s = channel.properties.get("wf_increment")
    in_seconds = channel.properties.get("wf_xunit_string", "s") in ("s", "")
    # LabVIEW writes a step of 1 for a waveform that was given no timing.
    rate_hz = float(f"{1 / step_s:.10g}") if in_seconds and step_s and step_s != 1 else None
    return Column(f"{channel.group_name}/{channel.name}", rate_hz, channel.properties.get("unit_string", ""))
