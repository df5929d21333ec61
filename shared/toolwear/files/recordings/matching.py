"""Finding each channel's column and sample rate in an open file."""

import math
from collections.abc import Sequence

from toolwear.core.errors import ToolwearError
from toolwear.core.limits import MAX_CHANNELS, MAX_RATE_HZ
from toolwear.files.recordings.header import without_unit
from toolwear.files.recordings.source import Column, OpenRecording
from toolwear.files.tables.text import name_key
from toolwear.signals.channels import ChannelSpec

MIN_RATE_HZ = 1e-3


def positions_of(specs: Sequence[ChannelSpec], columns: Sequence[Column]) -> list[int]:
    if not 0 < len(specs) <= MAX_CHANNELS:
        raise ToolwearError(f"Ask for 1 to {MAX_CHANNELS} channels, not {len(specs)}.")
    signals = [at for at, column in enumerate(columns) if not column.is_axis]
    if all(spec.column is None and not _named(spec.name, columns) for spec in specs):
        is_nameless = not any(columns[at].name for at in signals)
        is_microphone = len(specs) == 1 and specs[0].modality == "sound"
        if len(signals) == len(specs) and (is_nameless or len(specs) == 1):
            return signals
        if is_nameless and is_microphone and columns[0].rate_hz:
            return [0]
    return [_position_of(spec, columns) for spec in specs]


def _position_of(spec: ChannelSpec, columns: Sequence[Column]) -> int:
    wanted = spec.name if spec.column is None else spec.column
    if isinstance(wanted, str) and wanted.isdecimal() and not _named(wanted, columns):
        wanted = int(wanted)
    if isinstance(wanted, int):
        if not 1 <= wanted <= len(columns):
            raise ToolwearError(f"{spec.name} is in column {wanted}, but the file has only {len(columns)}.")
        return wanted - 1
    found = _named(wanted, columns)
    if len(found) == 1:
        return found[0]
    names = [columns[at].name for at in found or range(len(columns)) if columns[at].name]
    listed = ", ".join(repr(name[:60]) for name in names[:20]) + ", ..." * (len(names) > 20)
    remedy = (
        f"Set {spec.name}'s `column` to " + (f"one of {listed}, or " if names else "") + "a position from 1"
    )
    raise ToolwearError(f"It has {len(found) or 'no'} columns named {wanted!r}. {remedy}.")


def _named(wanted: str, columns: Sequence[Column]) -> list[int]:
    """Exact names first, then any case and spacing, then without the group before or the unit after."""
    if exact := [at for at, column in enumerate(columns) if column.name == wanted]:
        return exact
    key = name_key(wanted)
    if loose := [at for at, column in enumerate(columns) if key and name_key(column.name) == key]:
        return loose
    bare = [without_unit(column.name) for column in columns]
    return [
        at
        for at, name in enumerate(bare)
        if key and key in map(name_key, (name, name.partition("/")[2], name.rpartition("/")[2]))
    ]


def rate_of(spec: ChannelSpec, column: Column, source: OpenRecording, default_hz: float | None) -> float:
    """The file's rate overrides a setting, but a channel's own overrides all except its column's."""
    rows = column.timing
    set_hz = spec.rate_hz or default_hz
    stated_hz = column.rate_hz or (rows.rate_hz if rows.is_certain and not spec.rate_hz else None)
    # Text rounds its time step: 0.000977 s stands for 1024 Hz.
    if stated_hz and set_hz and source.shares_rows and math.isclose(stated_hz, set_hz, rel_tol=1e-3):
        return float(set_hz)
    rate_hz = stated_hz or set_hz or rows.rate_hz
    if rate_hz is None:
        raise ToolwearError(f"{rows.why_none}. Set `rate_hz` for {spec.name}.")
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise ToolwearError(
            f"{spec.name}'s rate, {rate_hz:g} Hz, is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:g} Hz."
        )
    return float(rate_hz)
