"""The lists of what has been taken from a machine's watched folders."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import msgspec

from toolwear.core.clock import LONGEST_LEAD
from toolwear.core.disk import replace_file
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear.plant.sources import FolderSettings
from toolwear_services.gateway import clocks
from toolwear_services.gateway.state import append_line, digest, machine_folder, read_lines

_LISTS = "folder-*.jsonl"
_KEPT_ABSENT_FILES = 5000  # files that were processed and then moved away


class ProcessedPart(msgspec.Struct, frozen=True):
    """A line of a list: a file, or what was added to it. The last line for a part counts."""

    name: str
    size: int
    modified_s: float
    done: bool
    # A digest of its first samples, which tells a file that grew from a new one.
    start_digest: str = msgspec.field(default="", name="opening")
    from_s: float = 0.0  # the part of the recording that was processed
    to_s: float = 0.0
    began_s: float = 0.0  # and the times that it was given
    ended_s: float = 0.0
    # A second attempt gives the same keys, so that it counts nothing twice.
    capture_id: str = ""
    noted_s: float = 0.0  # when this line was written
    # Which run's clock those times are on.
    boot: str = ""
    origin_s: float = 0.0
    content_digest: str = ""  # of all its samples, by which it is known under another name
    version: int = 1


def list_file_of(plant: Plant, machine: Machine, settings: FolderSettings) -> Path:
    """Named after the first channel, so that no file is read again if the folder or the plant file moves."""
    return machine_folder(plant, machine.name) / f"folder-{digest(settings.channels[0].name)}.jsonl"


class ProcessedFiles:
    def __init__(self, path: Path, former: Iterable[Path] = ()) -> None:
        """The `former` lists count too, but are not written to."""
        self._path = path
        self._parts: dict[str, list[ProcessedPart]] = {}
        self._by_content: dict[tuple[str, float], list[ProcessedPart]] = {}
        self.latest_end_s = 0.0
        self._boot = clocks.boot()
        for parts in sorted(map(_read, [*former, path]), key=lambda parts: parts[-1].noted_s if parts else 0):
            for part in parts:
                self._add(self._on_own_clock(part))

    @classmethod
    def of(cls, plant: Plant, machine: Machine, settings: FolderSettings) -> Self:
        """A list that no folder goes by may be this one's, from before its channel was renamed."""
        path = list_file_of(plant, machine, settings)
        folders = [each for each in machine.sources if isinstance(each, FolderSettings)]
        return cls(path, set(path.parent.glob(_LISTS)) - {list_file_of(plant, machine, f) for f in folders})

    def parts_of(self, name: str) -> list[ProcessedPart]:
        return self._parts.get(name, [])

    def parts_with(self, content_digest: str, modified_s: float) -> list[ProcessedPart]:
        """Of that very recording, whichever name it had and whatever has had that name since."""
        return self._by_content.get((content_digest, modified_s), [])

    def holds(self, name: str, size: int, modified_s: float) -> bool:
        parts = self.parts_of(name)
        is_same = bool(parts) and (parts[-1].size, parts[-1].modified_s) == (size, modified_s)
        return is_same and all(part.done for part in parts)

    def record(self, part: ProcessedPart) -> None:
        part = msgspec.structs.replace(part, noted_s=time.time(), boot=self._boot, origin_s=clocks.ORIGIN_S)
        append_line(self._path, self._add(_completed(part, self._path)))

    def drop_oldest_absent(self, present: Collection[str]) -> None:
        if present and len(self._parts) > len(present) + 2 * _KEPT_ABSENT_FILES:
            absent = sorted(self._parts.keys() - present, key=lambda name: self._parts[name][-1].ended_s)
            for name in absent[:-_KEPT_ABSENT_FILES]:
                del self._parts[name]
            _write(self._path, (part for parts in self._parts.values() for part in parts))

    def _on_own_clock(self, part: ProcessedPart) -> ProcessedPart:
        """The computer's clock may have been set between two runs. Unless it was, the keys stay the same."""
        step_s = clocks.ORIGIN_S - part.origin_s
        if not part.boot or part.boot != self._boot or abs(step_s) <= clocks.SAME_WITHIN_S:
            return part
        times_s = {"began_s": part.began_s + step_s, "ended_s": part.ended_s + step_s}
        return msgspec.structs.replace(part, origin_s=clocks.ORIGIN_S, **times_s)

    def _add(self, part: ProcessedPart) -> ProcessedPart:
        """A part that begins at 0 with another capture is a new recording under an old name."""
        parts = self.parts_of(part.name)
        is_retry = any(each.capture_id == part.capture_id for each in parts)
        others = [
            each for each in parts if each.from_s < part.from_s or (is_retry and each.from_s > part.from_s)
        ]
        parts = self._parts[part.name] = sorted([*others, part], key=lambda each: each.from_s)
        self._by_content[parts[-1].content_digest, parts[-1].modified_s] = parts
        if len(self._by_content) > len(self._parts) + _KEPT_ABSENT_FILES:
            del self._by_content[next(iter(self._by_content))]
        if part.ended_s <= clocks.now_s() + LONGEST_LEAD.total_seconds():  # else a fast clock dated it
            self.latest_end_s = max(self.latest_end_s, part.ended_s)
        return part


def take_again(plant: Plant, machine: str, since_s: float) -> None:
    """Has the machine's next gateway take again what was taken since then, under the same keys."""
    for path in machine_folder(plant, machine).glob(_LISTS):
        parts = _read(path)
        _write(path, (msgspec.structs.replace(p, done=p.done and p.noted_s < since_s) for p in parts))


def _read(path: Path) -> list[ProcessedPart]:
    return [_completed(part, path) for part in read_lines(path, ProcessedPart)]


def _completed(part: ProcessedPart, path: Path) -> ProcessedPart:
    """New parts have no capture yet, and the lines of release 0.1.0 name neither that nor their time."""
    capture_id = part.capture_id or digest(f"{path.name} {part.name} {part.began_s}")
    return msgspec.structs.replace(part, capture_id=capture_id, noted_s=part.noted_s or part.ended_s)


def _write(path: Path, parts: Iterable[ProcessedPart]) -> None:
    replace_file(path, b"\n".join(map(msgspec.json.encode, parts)), durable=True)
