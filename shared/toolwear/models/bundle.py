"""A model: one zip file with its card, networks and tracker. Nothing in it is pickled.

manifest.json     the format's version, the networks' kinds, and the SHA-256 of every other member
card.json         the model card
tracker.json      where there is a tracker
<stream>.onnx     a network's graph and weights
<stream>.json     its preprocessing and calibration
"""

import hashlib
import io
import tempfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from toolwear.core.disk import replace_file
from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import STREAMS, Stream, stream_of
from toolwear.features.records import FEATURE_VERSION, Features
from toolwear.files.recordings.units import without_units
from toolwear.life.tracker import Tracker
from toolwear.models.card import ModelCard
from toolwear.models.network import Network, Runner
from toolwear.signals.channels import ChannelSpec

FORMAT_VERSION = 2
MAX_BUNDLE_BYTES = 256 << 20  # packed or unpacked; the largest network, the paper's CNN, takes 107 MB
MAX_JSON_BYTES = 16 << 20
NAME_IN_FOLDER = "model.toolwear"

_MANIFEST, _CARD, _TRACKER = "manifest.json", "card.json", "tracker.json"
_TOO_LARGE = (
    f"The model is too large. A model may take {MAX_BUNDLE_BYTES >> 20} MiB, "
    f"and each of its JSON parts {MAX_JSON_BYTES >> 20} MiB."
)
# What zipfile and msgspec raise between them on bytes that are cut short or altered.
_DAMAGE = (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, KeyError, RuntimeError, ValueError)


class _Versions(msgspec.Struct, frozen=True):
    format_version: int
    feature_version: int


class _Manifest(_Versions, frozen=True):
    networks: dict[Stream, str]
    sha256: dict[str, str]


class Bundle:
    """Make one with `of`, `from_bytes` or `load_bundle`."""

    def __init__(self, members: Mapping[str, bytes]) -> None:
        # Kept as they came, so that the version is the same in whichever release stores the bundle again.
        self._members = members
        self._runners: dict[Stream, Runner] = {}
        self.version = _digest(members[_MANIFEST])[:12]
        self.card = msgspec.json.decode(members[_CARD], type=ModelCard)
        self.tracker = msgspec.json.decode(members[_TRACKER], type=Tracker) if _TRACKER in members else None
        self.networks = {
            stream: Network(kind, stream, members[f"{stream}.onnx"], members[f"{stream}.json"])
            for stream, kind in msgspec.json.decode(members[_MANIFEST], type=_Manifest).networks.items()
        }

    @classmethod
    def of(
        cls, card: ModelCard, networks: Sequence[Network] = (), tracker: Tracker | None = None
    ) -> "Bundle":
        members = {_CARD: msgspec.json.format(msgspec.json.encode(card))}
        if tracker is not None:
            members[_TRACKER] = msgspec.json.encode(tracker)
        for network in networks:
            members |= {f"{network.stream}.onnx": network.graph, f"{network.stream}.json": network.settings}
        kinds = {network.stream: network.kind for network in networks}
        digests = {name: _digest(content) for name, content in members.items()}
        manifest = _Manifest(FORMAT_VERSION, FEATURE_VERSION, kinds, digests)
        return cls({_MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)), **members})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Bundle":
        try:
            return cls(_unpack(data))
        except _DAMAGE as error:
            raise ToolwearError(
                f"This is not a toolwear model, or it is damaged ({error}). "
                "Copy it again, or make one with `toolwear train`."
            ) from error

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self._members.items():
                archive.writestr(zipfile.ZipInfo(name), content)  # undated: equal models are equal files
        return buffer.getvalue()

    def save(self, path: Path) -> Path:
        """Returns the file written. What was there stays whole until the new file is complete."""
        target = check_destination(path)
        try:
            replace_file(target, self.to_bytes(), durable=True)
        except OSError as error:
            raise _cannot_write(target, error) from error
        return target

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def simulated(self) -> bool:
        return self.card.simulated

    @cached_property
    def channels(self) -> tuple[ChannelSpec, ...]:
        """With the units that it was trained in, where those are known."""
        return self.card.channels if self.card.has_units else without_units(self.card.channels)

    @property
    def streams(self) -> tuple[Stream, ...]:
        """Those that a network or the tracker uses. A model of cutting time alone counts as `sensors`."""
        used = {stream_of(channel.modality) for channel in self.channels}
        return tuple(stream for stream in STREAMS if stream in used) or ("sensors",)

    def infer(self, features: Sequence[Features]) -> list[Inference]:
        """An inference for each window, independent of the batch. Empty where its stream has no network."""
        inferences = [Inference()] * len(features)
        for stream in self.networks:
            if places := [place for place, window in enumerate(features) if window.stream == stream]:
                batch = self.runner(stream).infer([features[place] for place in places])
                for place, inference in zip(places, batch, strict=True):
                    inferences[place] = inference
        return inferences

    def runner(self, stream: Stream) -> Runner:
        """Starts the stream's network on first use."""
        if stream not in self._runners:
            try:
                self._runners[stream] = open_runner(self.networks[stream])
            except msgspec.DecodeError as error:
                raise ToolwearError(f"The model's {stream} network is damaged ({error}).") from error
        return self._runners[stream]


def open_runner(network: Network) -> Runner:
    if network.stream == "sound":
        from toolwear.models.sound import SoundRunner

        return SoundRunner(network)
    from toolwear.models.sensors import SensorRunner

    return SensorRunner(network)


def bundle_file(path: Path) -> Path:
    return path / NAME_IN_FOLDER if path.is_dir() else path


def check_destination(path: Path) -> Path:
    """The file that saving would write. Raises if it cannot be written, so call this before training."""
    target = bundle_file(path).resolve()
    try:
        if target.exists() and not _may_be_replaced(target):
            raise ToolwearError(f"{target} is there already, and is not a model. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise _cannot_write(target, error) from error
    return target


def load_bundle(path: Path) -> Bundle:
    file = bundle_file(path)
    try:
        if file.stat().st_size > MAX_BUNDLE_BYTES:
            raise ToolwearError(_TOO_LARGE)
        return Bundle.from_bytes(file.read_bytes())
    except OSError as error:
        remedy = "`toolwear train DATASET --out MODEL` makes one."
        raise ToolwearError(f"Cannot read the model {file}: {error.strerror}. {remedy}") from error
    except ToolwearError as error:
        raise ToolwearError(f"{file}: {error}") from error


def _may_be_replaced(path: Path) -> bool:
    """An empty file, or one that begins as every bundle does, however damaged the rest."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)
    return not start or _MANIFEST.encode() in start


def _cannot_write(target: Path, error: OSError) -> ToolwearError:
    return ToolwearError(f"Cannot write the model to {target}: {error.strerror}. Choose another place.")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _unpack(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BUNDLE_BYTES:
            raise ToolwearError(_TOO_LARGE)
        members = {_MANIFEST: _read_member(archive, _MANIFEST)}
        versions = msgspec.json.decode(members[_MANIFEST], type=_Versions)
        if versions.format_version > FORMAT_VERSION or versions.feature_version > FEATURE_VERSION:
            raise ToolwearError("A later release of toolwear made this model. Upgrade toolwear to use it.")
        for name, digest in msgspec.json.decode(members[_MANIFEST], type=_Manifest).sha256.items():
            members[name] = _read_member(archive, name)
            if _digest(members[name]) != digest:
                raise ValueError(f"{name} does not match its checksum")
    return members


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} uses a compression method that is not supported")
    if name.endswith(".json") and entry.file_size > MAX_JSON_BYTES:
        raise ToolwearError(_TOO_LARGE)
    with archive.open(entry) as member:
        return member.read(entry.file_size)
