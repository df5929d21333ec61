"""Writes the same samples in every format that the readers know."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import soundfile
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from toolwear.files.recordings.parquet import write_parquet
from toolwear.signals.channels import Channel, ChannelSpec

FORMATS = ("wav", "flac", "csv", "lvm", "tdms", "mat", "parquet")


def specs_for(count):
    return [ChannelSpec(f"c{at}", "force", column=at) for at in range(1, count + 1)]


def write_recording(path, samples, rate_hz):
    """`samples` is [frames, channels]. The name's suffixes choose the format and the compression."""
    if path.suffix in (".gz", ".bz2", ".xz", ".zip"):
        return packed(write_recording(path.with_suffix(""), samples, rate_hz), path)
    columns = {f"c{at}": np.ascontiguousarray(column) for at, column in enumerate(samples.T, 1)}
    if path.suffix in (".wav", ".flac"):
        soundfile.write(path, samples, rate_hz)
    elif path.suffix == ".csv":
        np.savetxt(path, samples, "%.6g", ",", header=f"Sample rate: {rate_hz}\n{','.join(columns)}")
    elif path.suffix == ".lvm":
        steps = f"\t{1 / rate_hz:.9f}" * len(columns)
        header = f"LabVIEW Measurement\nDelta_X{steps}\n" + "\t".join(["X_Value", *columns])
        np.savetxt(path, samples, "\t%.6g" * len(columns), header=header, comments="")
    elif path.suffix == ".tdms":
        timing = {"wf_increment": 1 / rate_hz}
        with TdmsWriter(path) as writer:
            for part in np.array_split(np.arange(len(samples)), 3 + len(samples) // 50_000):
                writer.write_segment([ChannelObject("run", *c, timing) for c in _rows(columns, part)])
    elif path.suffix == ".mat":
        savemat(path, {**columns, "Fs": rate_hz}, do_compression=True)
    else:
        write_parquet(path, [Channel(name, "force", rate_hz, column) for name, column in columns.items()])
    return path


def _rows(columns, part):
    return [(name, column[part]) for name, column in columns.items()]


def packed(plain, path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, plain.name)
    else:
        path.write_bytes({".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix].compress(plain.read_bytes()))
    return path
