"""Writing a data set."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import tomli_w

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import CUTS_FILE, Dataset, DatasetRow, load_dataset
from toolwear.datasets.settings import SETTINGS_FILE, DatasetSettings
from toolwear.files.tables import write_table
from toolwear.signals.channels import Channel, ChannelSpec

COLUMNS = (
    *("file", "start_s", "end_s", "tool", "group", "cutting_min", "wear_um", "wear_class", "chip"),
    *("ended", "gauge_um", "verdict", "machine", "tool_type"),
    *("program", "operation", *Conditions.__struct_fields__),
)
_RECORDINGS = "recordings"
_PCM = {("int16", 2.0**-15): "PCM_16", ("int32", 2.0**-31): "PCM_32"}


def write_dataset(
    folder: Path,
    rows: Iterable[tuple[DatasetRow, Sequence[Channel]]],
    *,
    name: str,
    channels: Sequence[ChannelSpec],
    wear_limit_um: float | None = None,
    simulated: bool = False,
    rate_hz: float | None = None,
) -> Dataset:
    """Stores each row's channels as they come: sound as WAV, the rest as Parquet.

    A row without channels keeps the files that it names. The folder must be new or empty, and a failure
    leaves it empty.
    """
    settings = DatasetSettings(name, wear_limit_um, rate_hz, simulated, tuple(channels))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ToolwearError(f"{folder} is not empty. Name a new folder.")
        try:
            stored = [_stored(folder, number, *pair, channels) for number, pair in enumerate(rows, 1)]
            (folder / CUTS_FILE).write_bytes(_table_of(stored))
            if (folder / _RECORDINGS).exists():
                by_name = tuple(msgspec.structs.replace(spec, column=None) for spec in channels)
                settings = msgspec.structs.replace(settings, channels=by_name)
            (folder / SETTINGS_FILE).write_text(_toml_of(settings), encoding="utf-8")
            return load_dataset(folder)
        except BaseException:
            shutil.rmtree(folder / _RECORDINGS, ignore_errors=True)
            for file in (CUTS_FILE, SETTINGS_FILE):
                (folder / file).unlink(missing_ok=True)
            raise
    except OSError as error:
        raise ToolwearError(f"Cannot write to {folder}: {error.strerror or error}.") from error


def _stored(
    folder: Path, number: int, row: DatasetRow, channels: Sequence[Channel], specs: Sequence[ChannelSpec]
) -> DatasetRow:
    if not channels:
        return row
    (folder / _RECORDINGS).mkdir(exist_ok=True)
    stem = f"{_RECORDINGS}/{number:05}_{re.sub(r'[^A-Za-z0-9-]+', '_', row.tool)[:40]}"
    groups: dict[object, list[Channel]] = {}
    for channel in channels:
        is_wav = channel.modality == "sound" and float(channel.rate_hz).is_integer()
        groups.setdefault(channel.name if is_wav else (len(channel.samples), channel.rate_hz), []).append(
            channel
        )
    files = {}
    for index, (key, group) in enumerate(sorted(groups.items(), key=lambda item: -len(item[1])), 1):
        file = (f"{stem}_{index}" if index > 1 else stem) + (".wav" if isinstance(key, str) else ".parquet")
        _write_recording(folder / file, group)
        files.update({channel.name: file for channel in group})
    # `file` stands for every channel without a file of its own, so it cannot serve a row that lacks one.
    shared = next(iter(files.values())) if len(files) == len(specs) and not row.values else None
    return replace(
        row, file=shared, channel_files={name: file for name, file in files.items() if file != shared}
    )


def _write_recording(path: Path, channels: Sequence[Channel]) -> None:
    if path.suffix == ".parquet":
        from toolwear.files.recordings.parquet import write_parquet

        write_parquet(path, channels)
        return
    import soundfile

    (channel,) = channels
    subtype = _PCM.get((np.dtype(channel.samples.dtype).name, channel.scale))
    samples = channel.samples if subtype else channel.values()
    try:
        soundfile.write(path, samples, int(channel.rate_hz), subtype or "FLOAT")
    except soundfile.LibsndfileError as error:
        raise OSError(error.error_string) from error


def _table_of(rows: Sequence[DatasetRow]) -> bytes:
    table = [_cells_of(row) for row in rows]
    filled = dict.fromkeys(
        column for cells in table for column, cell in cells.items() if cell not in (None, "")
    )
    return write_table(
        list({column: None for column in COLUMNS if column in filled or column == "tool"} | filled), table
    )


def _cells_of(row: DatasetRow) -> dict[str, object]:
    return {
        **{column: getattr(row, column, None) for column in COLUMNS},
        "group": None if row.group == row.tool else row.group,
        **msgspec.structs.asdict(row.conditions),
        **{f"file.{name}": file for name, file in row.channel_files.items()},
        **row.values,
    }


def _toml_of(settings: DatasetSettings) -> str:
    """A table for each channel, as people write them; tomli_w would put short ones inline."""
    values = msgspec.to_builtins(settings)
    channels = values.pop("channels", ())
    return tomli_w.dumps(values) + "".join(f"\n[[channels]]\n{tomli_w.dumps(one)}" for one in channels)
