"""Making data sets of the layouts in which public data comes."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolwear.core.disk import counting_order
from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import Conditions, WearClass
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.settings import MAX_WEAR_UM
from toolwear.datasets.writing import write_dataset
from toolwear.files.recordings import is_recording
from toolwear.files.recordings.formats import AUDIO_SUFFIXES, errors_naming
from toolwear.files.recordings.packing import format_suffix
from toolwear.files.tables import read_table
from toolwear.files.tables.text import snake_case
from toolwear.signals.channels import Channel, ChannelSpec

_NASA_RATE_HZ = 250.0
_NASA_CHANNELS = {
    "smcAC": ChannelSpec("current_ac", "current"),
    "smcDC": ChannelSpec("current_dc", "current", "level"),
    "vib_table": ChannelSpec("vibration_table", "vibration", "level"),
    "vib_spindle": ChannelSpec("vibration_spindle", "vibration", "level"),
    "AE_table": ChannelSpec("ae_table", "acoustic_emission", "level"),
    "AE_spindle": ChannelSpec("ae_spindle", "acoustic_emission", "level"),
}
_NASA_MATERIALS = {1: "cast iron", 2: "steel"}

_PHM_FILE = re.compile(r"c_(\d+)_(\d+)\.csv(\.\w+)?", re.IGNORECASE)
_PHM_CUT_MIN = 0.07  # nominal: 108 mm at 1,555 mm/min
_PHM_CONDITIONS = Conditions(spindle_rpm=10_400, feed_mm_rev=0.1495, depth_mm=0.2, teeth=3)
_PHM_CHANNELS = (
    *(ChannelSpec(f"force_{axis}", "force", column=at, unit="N") for at, axis in enumerate("xyz", 1)),
    *(ChannelSpec(f"vibration_{axis}", "vibration", column=at, unit="g") for at, axis in enumerate("xyz", 4)),
    ChannelSpec("ae_rms", "acoustic_emission", "level", 7, "V"),
)

_CLASS_WORDS: dict[WearClass, tuple[str, ...]] = {
    "idle": ("idle", "background", "air"),
    "fresh": ("fresh", "new", "sharp"),
    "moderate": ("moderate", "moderately", "medium"),
    "worn": ("worn", "broken", "dull", "severe"),
}


def import_dataset(
    source: Path,
    folder: Path,
    wear_limit_um: float | None = None,
    classes: dict[str, WearClass] | None = None,
) -> Dataset:
    """Recognises the layout from what `source` holds. `classes` maps folder names to wear classes."""
    if not source.exists():
        raise ToolwearError(f"There is no {source}.")
    files = _files_in(source) if source.is_dir() else [source]
    if recordings := [file for file in files if _PHM_FILE.fullmatch(file.name)]:
        return _import_phm(recordings, files, folder, wear_limit_um or 150)
    if mills := [
        f for f in files if format_suffix(f) == ".mat" and (f == source or f.stem.lower() == "mill")
    ]:
        return _import_nasa(mills[0], folder, wear_limit_um or 400)
    if source.is_dir() and (sounds := [file for file in files if format_suffix(file) in AUDIO_SUFFIXES]):
        return _import_sounds(source, sounds, folder, wear_limit_um, classes or {})
    raise ToolwearError(
        f"{source} is not NASA's mill.mat, PHM 2010's folders (c1/c_1_001.csv beside c1_wear.csv) "
        "or sound files in a folder for each class. For other data, write a dataset.toml and a cuts.csv."
    )


def _files_in(source: Path) -> list[Path]:
    files = [file for file in source.rglob("*") if is_recording(file) and file.is_file()]
    return sorted(files, key=counting_order)


def _relative(file: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return file.resolve().as_posix()


def _import_nasa(path: Path, folder: Path, wear_limit_um: float) -> Dataset:
    from toolwear.files.recordings.matlab import load_variables

    with errors_naming(path):
        runs = load_variables(path).get("mill")
        if runs is None:
            raise ToolwearError("It has no variable `mill`, so it is not NASA's milling data.")
        rows = [_nasa_row(run) for run in ([runs] if isinstance(runs, dict) else runs)]
    channels = tuple(_NASA_CHANNELS.values())
    return write_dataset(folder, rows, name="NASA milling", channels=channels, wear_limit_um=wear_limit_um)


def _nasa_row(run: dict[str, Any]) -> tuple[DatasetRow, list[Channel]]:
    row = DatasetRow(
        f"case{int(run['case'])}",
        cutting_min=float(run["time"]),
        wear_um=None if math.isnan(run["VB"]) else round(1000 * float(run["VB"]), 3),
        conditions=Conditions(
            826, float(run["feed"]), float(run["DOC"]), 6, 70, _NASA_MATERIALS[int(run["material"])]
        ),
    )
    return row, [
        Channel(spec.name, spec.modality, _NASA_RATE_HZ, run[field].ravel(), spec.kind)
        for field, spec in _NASA_CHANNELS.items()
    ]


def _import_phm(recordings: list[Path], files: list[Path], folder: Path, wear_limit_um: float) -> Dataset:
    numbered: dict[tuple[int, int], Path] = {}
    for file in recordings:
        cutter, number = map(int, file.name.partition(".")[0].split("_")[1:])
        if (duplicate := numbered.setdefault((cutter, number), file)) != file:
            raise ToolwearError(f"{duplicate} and {file} are the same cut. Import a folder with one of them.")
    tables = {file.name.lower(): file for file in files}
    wear_um = {
        (cutter, number): worst_um
        for cutter in {cutter for cutter, _ in numbered}
        if (table := tables.get(f"c{cutter}_wear.csv"))
        for number, worst_um in _phm_wear(table)
    }
    rows = [
        DatasetRow(
            f"c{cutter}",
            file=_relative(file, folder),
            cutting_min=round(number * _PHM_CUT_MIN, 2),
            wear_um=wear_um.get((cutter, number)),
            conditions=_PHM_CONDITIONS,
        )
        for (cutter, number), file in sorted(numbered.items())
    ]
    return write_dataset(
        folder,
        [(row, ()) for row in rows],
        name="PHM 2010 milling",
        channels=_PHM_CHANNELS,
        wear_limit_um=wear_limit_um,
        rate_hz=50_000,
    )


def _phm_wear(path: Path) -> Iterator[tuple[int | None, float]]:
    """The worst flute. If one was not measured, the worst is not known."""
    flutes = ("flute_1", "flute_2", "flute_3")
    for row in read_table(path, ["cut", *flutes]):
        measurements = [wear for flute in flutes if (wear := row.number(flute, 0, MAX_WEAR_UM)) is not None]
        if len(measurements) == len(flutes):
            yield row.integer("cut"), max(measurements)


def _import_sounds(
    source: Path, files: list[Path], folder: Path, wear_limit_um: float | None, classes: dict[str, WearClass]
) -> Dataset:
    named = {snake_case(name): wear_class for name, wear_class in classes.items()}
    rows = [_sound_row(file.relative_to(source), _relative(file, folder), named) for file in files]
    if len({row.group for row in rows}) == 1:
        rows = [replace(row, group="") for row in rows]
    return write_dataset(
        folder,
        [(row, ()) for row in rows],
        name=source.resolve().name,
        channels=[ChannelSpec("microphone", "sound", column=1)],
        wear_limit_um=wear_limit_um,
    )


def _sound_row(place: Path, file: str, named: dict[str, WearClass]) -> DatasetRow:
    """Any folder beside the class's, such as a tool's or a speed's, is a group to hold out."""
    folders = place.parts[:-1]
    found = {name: wear_class for name in folders if (wear_class := _class_of(name, named))}
    if len(set(found.values())) != 1:
        raise ToolwearError(
            f"The folder names in {place} do not show whether it is idle, fresh, moderate or worn. "
            "Give a folder's class with --class FOLDER=CLASS."
        )
    speed = re.search(r"(\d{2,6})[ _-]?rpm", str(place), re.IGNORECASE)
    return DatasetRow(
        # It is not known which files share a tool, so no file may affect the next one's estimate.
        tool=place.as_posix()[-200:],
        group="/".join(name for name in folders if name not in found),
        file=file,
        wear_class=next(iter(found.values())),
        conditions=Conditions(spindle_rpm=float(speed[1]) if speed else None),
    )


def _class_of(folder_name: str, named: dict[str, WearClass]) -> WearClass | None:
    if (name := snake_case(folder_name)) in named:
        return named[name]
    words = set(re.findall(r"[a-z]+", snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folder_name))))
    found = [wear_class for wear_class, known in _CLASS_WORDS.items() if words.intersection(known)]
    if found == ["moderate", "worn"]:
        return "moderate"
    return found[0] if len(found) == 1 and not words & {"not", "no", "non", "slightly", "half"} else None
