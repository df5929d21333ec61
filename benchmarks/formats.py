"""The recording and table readers: real files, speed, limits and fuzzing. Needs a Unix.

python -m benchmarks.formats samples FOLDER | speed | limits | fuzz [--seconds N]
"""

import csv
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC
from pathlib import Path

import click
import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import describe_recording, is_recording, read_channels
from toolwear.files.recordings.windows import stream_windows
from toolwear.files.tables import read_table
from toolwear.signals.channels import ChannelSpec

MEMORY_CAP_BYTES = 4 * 2**30
TIME_CAP_S = 120
RATE_HZ = 50_000


@click.group()
def main():
    pass


@main.command(hidden=True)
@click.argument("path", type=Path)
def child(path):
    """Reads one file under the caps, imports included, and prints what that took."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (TIME_CAP_S, TIME_CAP_S))
    try:
        outcome = _read_table(path) if path.name.startswith("table") else _read_recording(path)
    except ToolwearError as error:
        outcome = "refused: " + str(error).removeprefix(str(path)).lstrip(": ")[:90]
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(f"{path.name:48} {time.process_time():6.2f} s {int(peak_kib) * 1024 / 1e6:5.0f} MB  {outcome}")


def _read_table(path):
    rows = read_table(path, ["tool"]).rows
    for row in rows:
        row.number("wear_um"), row.time("mounted", UTC)
    return f"{len(rows):,} rows"


def _read_recording(path):
    count = min(len(describe_recording(path)), 8)
    specs = [ChannelSpec(f"c{at}", "sound", column=at) for at in range(1, count + 1)]
    lengths = (len(one.samples) for window in stream_windows(path, specs, RATE_HZ) for one in window.channels)
    return f"{sum(lengths):,} samples"


def measure(path):
    if status := subprocess.call([sys.executable, "-m", "benchmarks.formats", "child", path]):
        raise click.ClickException(f"Reading {path.name} crashed or passed a cap (status {status}).")


@main.command()
@click.argument("folder", type=Path)
def samples(folder):
    """Every sample recording in FOLDER. WAV is compared with libsndfile's values, LVM with numpy's."""
    with (folder / "wav/libsndfile_readings.csv").open() as file:
        reference = {row["file"]: row for row in csv.DictReader(file)}
    patterns = ("daq/*/*", "nasa_mat/*", "wav/*.wav*")
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern) if is_recording(path)):
        if path.suffix == ".gz":
            measure(path)
            continue
        try:
            columns = describe_recording(path)[:64]
            specs = [ChannelSpec(f"c{at}", "force", column=at + 1) for at in range(len(columns))]
            channels = read_channels(path, specs, 1)
        except ToolwearError as error:
            print(f"{path.name:48} refused: {str(error).partition(': ')[2]}")
            continue
        first = channels[0]
        if expected := reference.get(path.name):
            peak = max(np.abs(channel.values()).max() for channel in channels)
            found = (first.rate_hz, len(channels), len(first.samples), peak)
            wanted = [float(expected[name]) for name in ("sample_rate", "channels", "frames", "peak")]
            np.testing.assert_allclose(found, wanted, atol=1e-6)
        if ".lvm" in path.suffixes:
            np.testing.assert_allclose(first.samples, _first_lvm_channel(path), rtol=1e-6)
        print(f"{path.name:48} {len(channels)} x {len(first.samples):,}, stated rate {columns[0].rate_hz}")


def _first_lvm_channel(path):
    with np.lib.npyio.DataSource(None).open(str(path), "rt", encoding="latin-1") as file:
        lines = list(itertools.dropwhile(lambda line: not line.startswith("X_Value"), file))[1:]
    return np.loadtxt([line.replace(",", ".") for line in lines if line.strip()], delimiter="\t", usecols=1)


@main.command()
def speed():
    """CPU time to read 7 channels at 50 kHz, for 1 s and 10 s, beside numpy.loadtxt."""
    from tests.support.recordings import FORMATS, specs_for, write_recording

    def best_ms(read, *arguments, **options):
        times = []
        for _ in range(2):
            start = time.process_time()
            read(*arguments, **options)
            times.append(time.process_time() - start)
        return 1000 * min(times)

    with tempfile.TemporaryDirectory() as folder:
        for seconds in (1, 10):
            values = np.random.default_rng(0).normal(0, 0.1, (seconds * RATE_HZ, 7)).astype(np.float32)
            for suffix in FORMATS:
                path = write_recording(Path(folder, f"cut.{suffix}"), values, RATE_HZ)
                print(f"{seconds:2} s {suffix:8} {best_ms(read_channels, path, specs_for(7)):7.1f} ms")
            plain_ms = best_ms(np.loadtxt, Path(folder, "cut.csv"), delimiter=",")
            print(f"{seconds:2} s loadtxt  {plain_ms:7.1f} ms")
        table = Path(folder, "table.csv")
        for rows in (10_000, 100_000):
            table.write_text("tool;wear_um\n" + "".join(f"T{at};{at},5\n" for at in range(rows)))
            print(f"table of {rows:,} rows {best_ms(_read_table, table):7.1f} ms")


@main.command()
def limits():
    """Files past each limit, each in a process capped in memory and CPU time. Bombs: benchmarks.limits."""
    oversized = {
        "columns_100000.csv": (b"1," * 100_000 + b"\n") * 20,
        "table_rows_2000000.csv": b"tool\n" + b"T\n" * 2_000_000,
        "table_cells_60000000.csv": b"tool" + (b"," * 5999 + b"\nT") * 10_000,
        "table_200MiB.csv": b"tool\n" + bytes(200 * 2**20),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, data in oversized.items():
            Path(folder, name).write_bytes(data)
            measure(Path(folder, name))


@main.command()
@click.option("--seconds", default=20.0, help="Of CPU time.")
@click.option("--seed", default=0)
def fuzz(seconds, seed):
    """Damages small files at random. Anything but a result or a clear refusal ends the run."""
    from scipy.io import savemat

    from tests.support.recordings import FORMATS, specs_for, write_recording

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    random, outcomes, slowest_s = np.random.default_rng(seed), Counter(), 0.0
    marks = [b'"', b",", b";", b"\t", b"\n", b"\r", b".", b" ", b"-", b"e9", b"0", b":", b"\xff\xff\xff\x7f"]
    with tempfile.TemporaryDirectory() as folder:
        values = random.normal(0, 0.1, (12, 2))
        paths = [write_recording(Path(folder, f"cut.{suffix}"), values, 1000) for suffix in FORMATS]
        paths.append(Path(folder, "nested.mat"))
        savemat(paths[-1], {"run": {"force": values[:3], "notes": np.array(["dry", 2.0], object)}})
        originals = {path: path.read_bytes() for path in paths} | {
            Path(
                folder, "dynoware.csv"
            ): b"DynoWare,3\nSampling rate [Hz]:,10\nTime,F\ns,N\n0,0,1,5\n0,1,-2,5\n",
            Path(
                folder, "stamped.csv"
            ): b"Title\nTime;a;b\n10:00:00,1;1,5;2\n10:00:00,2;3;4\n10:00:00,3;5;6\n",
            Path(
                folder, "table.csv"
            ): b'tool;wear_um;mounted\nT1;"1.234,5";14/02/2027 6:30\nT2;8;3 Feb 2027\n',
        }
        end_s = time.process_time() + seconds
        for path, original in itertools.cycle(originals.items()):
            if (start_s := time.process_time()) > end_s:
                break
            data = bytearray(original)
            for at in random.integers(len(data), size=random.integers(1, 5)):
                new = random.bytes(1) if random.random() < 0.3 else marks[random.integers(len(marks))]
                data[at : at + random.choice([len(new), len(new), 0, 9])] = new
            path.write_bytes(data)
            try:
                _read_table(path) if path.stem == "table" else read_channels(path, specs_for(2), 1000)
                outcomes["read"] += 1
            except ToolwearError as error:
                # Only a format's library may fail with an exception of its own.
                if error.__cause__ and path.suffix in (".csv", ".lvm"):
                    raise click.ClickException(f"{bytes(data)!r}: {error}") from error
                outcomes["refused"] += 1
            if outcomes.total() > len(originals):
                slowest_s = max(slowest_s, time.process_time() - start_s)
    print(f"{outcomes.total():,} files: {dict(outcomes)}; the slowest took {slowest_s:.2f} s")


if __name__ == "__main__":
    main()
