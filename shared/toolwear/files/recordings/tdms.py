"""National Instruments' TDMS."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nptdms import TdmsFile

from toolwear.files.recordings import limits
from toolwear.files.recordings.packing import open_seekable
from toolwear.files.recordings.series import timed_columns
from toolwear.files.recordings.source import Blocks, Column, OpenRecording
from toolwear.files.recordings.timing import is_axis
from toolwear.files.recordings.units import size_of


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with open_seekable(path, (b"TDSm",)) as file, TdmsFile.open(file) as tdms:
        series = [
            channel
            for group in tdms.groups()
            for channel in group.channels()
            if len(channel) and channel.dtype.kind in "biufM"
        ]
        # Time stamps give a rate, but are not numbers, and positions do not count them.
        channels = [channel for channel in series if channel.dtype.kind != "M"]
        series = channels + [channel for channel in series if channel.dtype.kind == "M"]
        columns = timed_columns([_column_of(channel) for channel in series], series)

        def blocks(positions: Sequence[int]) -> Blocks:
            chosen = [channels[position] for position in positions]
            # Each channel advances by the same share, so that different rates stay in step.
            steps = 1 + 8 * sum(map(len, chosen)) // limits.BLOCK_BYTES
            for step in range(steps):
                yield [one[len(one) * step // steps : len(one) * (step + 1) // steps] for one in chosen]

        yield OpenRecording(columns[: len(channels)], blocks)


def _column_of(channel: Any) -> Column:
    step_s = channel.properties.get("wf_increment")
    unit_s = size_of(channel.properties.get("wf_xunit_string") or "s", "time")
    # LabVIEW writes a step of 1 for a waveform that was given no timing.
    rate_hz = float(f"{1 / step_s / unit_s:.10g}") if unit_s and step_s and step_s * unit_s != 1 else None
    unit = channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription", "")
    return Column(f"{channel.group_name}/{channel.name}", rate_hz, str(unit), is_axis=is_axis(channel.name))
