import gzip
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import soundfile
from pyarrow import parquet
from scipy.io import savemat

from tests.support.recordings import FORMATS, specs_for, write_recording
from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import is_recording, limits, read_channels, stream_channels
from toolwear.files.recordings.windows import stream_windows
from toolwear.signals.channels import ChannelSpec
from toolwear.signals.windows import split_into_windows

SAMPLES = np.random.default_rng(0).integers(-30_000, 30_000, (2500, 2), dtype=np.int16)
SPECS = specs_for(2)
MICROPHONE = [ChannelSpec("microphone", "sound")]


@pytest.mark.parametrize("suffix", [*FORMATS, "wav.gz", "csv.bz2", "lvm.xz", "csv.zip", "tdms.gz", "mat.gz"])
def test_every_format_gives_the_same_samples_whole_in_part_and_in_blocks(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 3000)
    path = write_recording(tmp_path / f"cut.{suffix}", SAMPLES, 1000)
    whole = read_channels(path, SPECS, rate_hz=7)
    np.testing.assert_array_equal([channel.samples for channel in whole], SAMPLES.T)
    assert whole[0].rate_hz == 1000
    assert whole[0].samples.dtype == (np.float32 if suffix[:3] in ("csv", "lvm") else np.int16)

    blocks = list(stream_channels(path, SPECS, start_s=0.5, end_s=2.2, block_s=0.4))
    assert [len(block[1].samples) for block in blocks] == [400, 400, 400, 400, 100]
    np.testing.assert_array_equal(
        np.concatenate([block[1].samples for block in blocks]), SAMPLES[500:2200, 1]
    )
    with pytest.raises(ToolwearError, match="no samples from 9 s on"):
        read_channels(path, SPECS, start_s=9)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(
    ("subtype", "dtype"),
    [("PCM_U8", "int16"), ("PCM_24", "int32"), ("PCM_32", "int32"), ("FLOAT", "float32")],
)
def test_wav_keeps_its_width_and_scales_to_full_scale(tmp_path, container, subtype, dtype):
    soundfile.write(tmp_path / "CUT.WAV", [[0.5, 0], [-0.25, 0]], 48_000, subtype, format=container)
    (channel,) = read_channels(tmp_path / "CUT.WAV", MICROPHONE)
    assert (channel.samples.dtype, channel.values().tolist()) == (dtype, [0.5, -0.25])


def test_matlab_structs_and_matrices_are_found_by_name(tmp_path):
    savemat(tmp_path / "cut.mat", {"run": {"force": SAMPLES, "sample_rate": 50, "note": "dry"}})
    (channel,) = read_channels(tmp_path / "cut.mat", [ChannelSpec("fy", "force", column="force/2")])
    assert (channel.rate_hz, channel.samples.tolist()) == (50, SAMPLES[:, 1].tolist())


def test_parquet_takes_its_rate_from_timestamps(tmp_path):
    times = np.datetime64("2027-03-01T10:00:00.000") + np.arange(0, 12, 4)
    parquet.write_table(pa.table({"at": times, "x": [1.0, None, 3.0]}), tmp_path / "cut.parquet")
    (channel,) = read_channels(tmp_path / "cut.parquet", [ChannelSpec("force", "force")])
    assert channel.rate_hz == 250
    np.testing.assert_array_equal(channel.samples, [1, np.nan, 3])


@pytest.mark.parametrize("modality", ["sound", "vibration"])
@pytest.mark.parametrize("seconds", [3, 31, 37])
def test_streamed_windows_are_those_of_the_whole_recording(tmp_path, modality, seconds):
    path = write_recording(tmp_path / "cut.wav", np.resize(SAMPLES, (seconds * 700, 1)), 700)
    specs = [ChannelSpec("one", modality)]

    def listed(windows):
        return [(one.start_s, one.duration_s, one.channels[0].samples.tobytes()) for one in windows]

    assert listed(stream_windows(path, specs)) == listed(split_into_windows([read_channels(path, specs)]))


@pytest.mark.parametrize("modality", ["sound", "vibration"])
def test_a_recording_too_large_to_hold_still_streams(tmp_path, monkeypatch, modality):
    path = write_recording(tmp_path / "cut.wav", np.resize(SAMPLES, (2_000_000, 1)), 2500)
    for limit, size in (("BLOCK_BYTES", 50_000), ("PART_BYTES", 100_000), ("MAX_HELD_BYTES", 10**6)):
        monkeypatch.setattr(limits, limit, size)
    specs = [ChannelSpec("one", modality)]
    with pytest.raises(ToolwearError, match="in memory at once"):
        read_channels(path, specs)
    tracemalloc.start()
    total_s = sum(window.duration_s for window in stream_windows(path, specs))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total_s == pytest.approx(800, rel=0.05)
    assert peak_bytes < path.stat().st_size / 2


@pytest.mark.parametrize("suffix", ["csv.gz", "wav.gz", "tdms.gz", "mat"])
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, suffix):
    path = write_recording(tmp_path / f"cut.{suffix}", np.zeros((50_000, 2), np.int16), 1000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    monkeypatch.setattr(limits, "MAX_HELD_BYTES", 100_000)
    with pytest.raises(ToolwearError, match=r"(unpacks to|holds) over"):
        read_channels(path, SPECS)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("cut.xlsx", b"PK", "ends in one of"),
        ("cut.wav", b"", "is empty"),
        ("cut.wav", b"RIFF1234", "not a sound file"),
        ("cut.wav.gz", gzip.compress(b"RIFF" * 99)[:-9], "damaged"),
        ("cut.tdms", b"no" * 99, "damaged"),
        ("cut.parquet", b"no" * 99, "damaged"),
        ("cut.mat", b"MATLAB 7.3 MAT-file", "-v7"),
        ("absent.wav", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_with_the_cause(tmp_path, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(ToolwearError, match=f"{name}: .*{cause}"):
        read_channels(tmp_path / name, SPECS)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_damaged_file_gives_channels_or_a_clear_error(tmp_path, suffix):
    path = write_recording(tmp_path / f"cut.{suffix}", SAMPLES[:50], 1000)
    data, random = path.read_bytes(), np.random.default_rng(1)
    for _ in range(40):
        at = random.integers(len(data))
        path.write_bytes(data[:at] + random.bytes(2) + data[at + random.choice([2, 9, 999]) :])
        try:
            assert len(read_channels(path, SPECS, 1000)) == 2
        except ToolwearError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize("name", ["cut[1]::a.csv.gz", "cut.csv.GZ"])
def test_a_compressed_files_name_is_taken_literally(tmp_path, name):
    path = write_recording(tmp_path / "plain.csv.gz", SAMPLES, 1000).rename(tmp_path / name)
    assert read_channels(path, SPECS)[0].samples.tolist() == SAMPLES[:, 0].tolist()


def test_a_zip_must_hold_one_file_besides_folders_and_macos_metadata(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "cut.csv.zip", "w") as archive:
        for name, text in (("run/", ""), ("__MACOSX/._cut.csv", "x"), ("run/cut.csv", "1.5,2\n")):
            archive.writestr(name, text)
    assert read_channels(path, SPECS, 1)[0].samples.tolist() == [1.5]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", "3.5,4\n")
    with pytest.raises(ToolwearError, match="holds 2 files, not one"):
        read_channels(path, SPECS, 1)


def test_too_many_channels_are_refused(tmp_path):
    with pytest.raises(ToolwearError, match="1 to 64 channels"):
        read_channels(write_recording(tmp_path / "cut.wav", SAMPLES, 1000), specs_for(65))


def test_hidden_and_unfinished_files_are_no_recordings(tmp_path):
    names = ["a.WAV", "a.csv.gz", "._a.wav", "a.wav.part", "a.tdms_index"]
    assert [name for name in names if is_recording(tmp_path / name)] == names[:2]


@pytest.mark.parametrize(("suffix", "library"), [("wav", "soundfile"), ("csv", "pyarrow")])
def test_a_plain_file_imports_only_its_own_formats_library(tmp_path, suffix, library):
    script = (
        "import sys, pathlib; from toolwear.files.recordings import describe_recording;"
        "describe_recording(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    path = write_recording(tmp_path / f"cut.{suffix}", SAMPLES, 1000)
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert {"soundfile", "pyarrow", "scipy", "nptdms", "fsspec"}.intersection(modules) == {library}


@pytest.mark.parametrize(("at", "word"), [(160, 2**30), (224, 0x7F)], ids=["size", "type"])
def test_a_mat_file_with_a_false_size_or_type_never_reaches_scipy(tmp_path, at, word):
    path = tmp_path / "cut.mat"
    savemat(path, {"a": np.array([np.ones(2), np.ones(3)], object)})
    data = path.read_bytes()
    path.write_bytes(data[:at] + word.to_bytes(4, "little") + data[at + 4 :])
    with pytest.raises(ToolwearError, match="do not fit together"):
        read_channels(path, SPECS, 1)
