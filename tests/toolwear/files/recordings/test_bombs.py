"""Small files that unpack to too much. The limits are scaled down. benchmarks.limits has full sizes."""

import gzip
import zipfile

import numpy as np
import pytest

from tests.support.recordings import specs_for, write_recording
from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import limits, read_channels
from toolwear.files.recordings.packing import pieces_of

MIB = 2**20
SILENCE = np.zeros((MIB, 1), np.int16)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", MIB // 4)
    monkeypatch.setattr(limits, "MAX_REPEATED_BYTES", MIB)
    monkeypatch.setattr(limits, "MAX_REPEATED_SEEKABLE_BYTES", MIB)


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_a_bomb_is_refused_long_before_it_is_unpacked(tmp_path, packing):
    path = write_recording(
        tmp_path / f"cut.wav.{packing}", np.tile(SILENCE, 16 if packing == "zip" else 1), 1000
    )
    if packing != "zip":
        path.write_bytes(path.read_bytes() * 200)
    unpacked = []
    with pytest.raises(ToolwearError, match="unpacks to over 16 MiB"):
        unpacked.extend(map(len, pieces_of(path, limits.MAX_UNPACKED_BYTES, 16 * MIB)))
    assert sum(unpacked) <= MIB


@pytest.mark.parametrize("suffix", ["wav.gz", "tdms.gz", "parquet.gz", "mat.gz", "csv.gz"])
def test_a_bomb_behind_a_sound_start_is_refused(tmp_path, suffix):
    path = write_recording(tmp_path / f"cut.{suffix}", SILENCE[:100], 1000)
    path.write_bytes(path.read_bytes() + gzip.compress(b"0\n" * MIB) * 50)
    with pytest.raises(ToolwearError, match="unpacks to over 1 MiB"):
        read_channels(path, specs_for(1))


def test_silent_sound_is_read_as_far_as_its_header_states(tmp_path):
    path = write_recording(tmp_path / "cut.wav.gz", np.tile(SILENCE, (4, 1)), 1000)
    assert len(read_channels(path, specs_for(1))[0].samples) == 4 * MIB


def test_a_recording_that_begins_with_silence_is_no_bomb(tmp_path):
    noise = np.random.default_rng(0).integers(-3000, 3000, (MIB // 2, 1), np.int16)
    path = write_recording(tmp_path / "cut.tdms.gz", np.concatenate([SILENCE[: MIB // 3], noise]), 1000)
    assert len(read_channels(path, specs_for(1))[0].samples) == MIB // 3 + MIB // 2


def test_a_zip_whose_method_has_no_bound_is_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "cut.csv.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("cut.csv", "1.5\n")
    with pytest.raises(ToolwearError, match="usual method"):
        read_channels(path, specs_for(1), 1)


def test_endless_lines_without_samples_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SKIPPED_LINES", 100)
    (path := tmp_path / "cut.csv").write_text("1.5\n" * 600 + "# remark\n" * 20_000)
    with pytest.raises(ToolwearError, match="100 lines in a row without a sample"):
        read_channels(path, specs_for(1), 1)
