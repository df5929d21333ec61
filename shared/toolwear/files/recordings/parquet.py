"""Parquet. A field's metadata may give its `rate_hz`, `scale` and `unit`; the file's, a `rate_hz` for all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits, timing
from toolwear.files.recordings.packing import check_stated_size, open_seekable
from toolwear.files.recordings.source import Blocks, Column, OpenRecording, Timing
from toolwear.files.recordings.stated import StatedRate
from toolwear.signals.channels import Channel


def write_parquet(path: Path, channels: Sequence[Channel]) -> None:
    """Channels of one length, in their native width."""
    fields = [
        pa.field(
            channel.name,
            pa.from_numpy_dtype(channel.samples.dtype),
            metadata={"rate_hz": str(channel.rate_hz), "scale": str(channel.scale)},
        )
        for channel in channels
    ]
    table = pa.table([channel.samples for channel in channels], schema=pa.schema(fields))
    parquet.write_table(table, path, use_dictionary=False, write_page_checksum=True)


@contextmanager
def open_source(path: Path) -> Iterator[OpenRecording]:
    with open_seekable(path, (b"PAR1",)) as opened:
        file = parquet.ParquetFile(
            opened, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
        )
        schema = file.schema_arrow
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        row_bytes = sum(field.type.bit_width // 8 for field in schema if _is_numeric(field.type))
        unpacked = sum(max(group.total_byte_size, group.num_rows * row_bytes) for group in groups)
        check_stated_size(path, unpacked, limits.MAX_REPEATED_BYTES)

        def blocks(positions: Sequence[int]) -> Blocks:
            fields = [schema.field(position) for position in positions]
            for field in fields:
                if not _is_numeric(field.type):
                    raise ToolwearError(f"Its column {field.name!r} holds {field.type}, not numbers.")
            names = [field.name for field in fields]
            rows = limits.BLOCK_BYTES // (8 * len(names))
            for batch in file.iter_batches(rows, columns=list(dict.fromkeys(names)), use_threads=False):
                yield [batch[name].to_numpy(zero_copy_only=False) for name in names]

        rows = _timing_of(file)
        yield OpenRecording([_column_of(field, rows) for field in schema], blocks, shares_rows=True)


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _column_of(field: Any, rows: Timing) -> Column:
    stated = field.metadata or {}
    return Column(
        field.name,
        float(stated[b"rate_hz"]) if b"rate_hz" in stated else None,
        stated.get(b"unit", b"").decode(),
        float(stated.get(b"scale", 1)),
        timing.is_axis(field.name) or not _is_numeric(field.type),
        rows,
    )


def _timing_of(file: Any) -> Timing:
    stated_hz = float((file.schema_arrow.metadata or {}).get(b"rate_hz", 0))
    for field in file.schema_arrow:
        is_clock = pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type)
        if (is_clock or (timing.is_time(field.name) and _is_numeric(field.type))) and file.metadata.num_rows:
            batches = file.iter_batches(2**16, columns=[field.name])
            times = next(batches)[0].to_numpy(zero_copy_only=False)
            unit_s = 1.0 if is_clock else timing.seconds_per_unit(field.name)
            unit: Any = np.timedelta64(1, "s") if is_clock else 1
            if stated_hz:
                return timing.timing_checked(StatedRate((stated_hz,)), (times - times[0]) / unit, unit_s)
            found = timing.timing_of((times - times[0]) / unit, unit_s)
            for batch in batches if found.rate_hz else ():
                before, times = times[-1], batch[0].to_numpy(zero_copy_only=False)
                if timing.has_pause(
                    (times[-1] - before) / unit * (unit_s or 1), len(times), found.rate_hz or 0
                ):
                    return timing.UNEVEN
            return found
    return Timing(stated_hz or None)
