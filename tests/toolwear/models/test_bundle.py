import io
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import Conditions
from toolwear.features.records import Features
from toolwear.models import bundle as bundles
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.models.card import ModelCard
from toolwear.models.compatibility import why_refused
from toolwear.models.network import Network
from toolwear.signals.channels import ChannelSpec

CHANNELS = ChannelSpec("force_x", "force"), ChannelSpec("current", "current")


def bundle_of(graph=b"weights", simulated=False):
    card = ModelCard(name="trial", model="mm-dl", simulated=simulated, channels=CHANNELS)
    return Bundle.of(card, [Network("mm-dl", "sensors", graph, b"{}")])


def repacked(name, change):
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(bundle_of().to_bytes())) as old,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return buffer.getvalue()


def test_the_version_follows_the_content_through_a_file(tmp_path):
    loaded = load_bundle(bundle_of().save(tmp_path / "new" / "model"))
    assert loaded.version == bundle_of().version != bundle_of(b"other weights").version
    assert loaded.to_bytes() == bundle_of().to_bytes()
    assert loaded.channels == CHANNELS


def test_a_folder_serves_as_the_model(tmp_path):
    assert bundle_of().save(tmp_path).parent == tmp_path
    assert load_bundle(tmp_path).name == "trial"


def test_a_failed_write_keeps_the_old_model_and_leaves_nothing(tmp_path, monkeypatch):
    path = bundle_of().save(tmp_path / "model")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ToolwearError, match="No space left"):
        bundle_of(b"new").save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert load_bundle(path).version == bundle_of().version


def test_a_file_that_is_no_model_is_never_replaced(tmp_path):
    (tmp_path / "cuts.csv").write_text("tool")
    with pytest.raises(ToolwearError, match="is not a model"):
        bundle_of().save(tmp_path / "cuts.csv")
    assert (tmp_path / "cuts.csv").read_text() == "tool"


def test_altered_weights_fail_their_checksum():
    with pytest.raises(ToolwearError, match="checksum"):
        Bundle.from_bytes(repacked("sensors.onnx", bytes.upper))


@pytest.mark.parametrize("field", ["format_version", "feature_version"])
def test_a_later_release_is_named(field):
    later = repacked("manifest.json", lambda text: json.dumps(json.loads(text) | {field: 99, "networks": []}))
    with pytest.raises(ToolwearError, match="later release"):
        Bundle.from_bytes(later)


def test_what_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BUNDLE_BYTES", 100_000)
    with pytest.raises(ToolwearError, match="may take"):
        Bundle.from_bytes(repacked("sensors.onnx", lambda _: bytes(200_000)))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(bundle_of().to_bytes()) - 1), st.integers(0, 255), st.booleans())
def test_damage_is_refused_or_harmless(place, byte, cut_short):
    data = bytearray(bundle_of().to_bytes())
    data[place] = byte
    try:
        loaded = Bundle.from_bytes(bytes(data[:place] if cut_short else data))
    except ToolwearError:
        return
    assert loaded.to_bytes() == bundle_of().to_bytes()


def test_a_missing_file_says_how_to_make_one():
    with pytest.raises(ToolwearError, match="toolwear train"):
        load_bundle(Path("no-such-model"))


def test_a_model_that_does_not_fit_is_refused_with_the_cause():
    assert why_refused(bundle_of(), "sensors", ["current", "other"], simulated=False) is None
    assert "force_x, current" in why_refused(bundle_of(), "sensors", ["other"], simulated=False)
    assert "sound" in why_refused(bundle_of(), "sound", ["microphone"], simulated=False)
    assert "simulated" in why_refused(bundle_of(simulated=True), "sensors", ["current"], simulated=False)


def test_a_stream_without_a_network_gives_an_empty_inference():
    assert bundle_of().infer([Features("sound", 10, Conditions(), {})]) == [Inference()]


def test_a_network_that_cannot_start_is_a_plain_error():
    with pytest.raises(ToolwearError, match="damaged"):
        bundle_of().infer([Features("sensors", 1, Conditions(), {})])
