"""Input at and past each stated limit, and fuzzing of messages. Needs Linux. Other files: benchmarks.formats.

python -m benchmarks.limits caps [WORD] | bombs [WORD] | fuzz [--seconds N]
"""

import bz2
import gzip
import io
import logging
import lzma
import math
import random
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import click
import msgspec
import numpy as np

from benchmarks.formats import MEMORY_CAP_BYTES, TIME_CAP_S, measure
from tests.support.messages import count, event, rows, window
from tests.support.plants import write_plant
from tests.support.recordings import write_recording
from toolwear.core.errors import ToolwearError
from toolwear.features.extract import extract
from toolwear.messages.codec import decode, encode
from toolwear.messages.records import Envelope, Window
from toolwear.models.bundle import load_bundle
from toolwear.plant.file import load_plant
from toolwear.signals.channels import Channel
from toolwear_services.cli.demo import BUNDLES

MIB = 2**20


def pipeline(folder):
    from toolwear_services.cli.embedded import make_processor, open_database
    from toolwear_services.planner.service import Planner

    types = [{"name": "end mill", "nominal_life_min": 40, "pockets": ["*"]}]
    plant = load_plant(write_plant(folder, models=BUNDLES.values(), tool_types=types))
    database = open_database(plant)
    return plant, database, make_processor(plant, database), Planner(plant, database)


def message(path):
    _, database, processor, planner = pipeline(path.parent)
    processor.deliver([Envelope("sensors", "mill", path.read_bytes())])
    planner.cycle()
    for (reason,) in rows(database, "SELECT reason FROM set_aside"):
        raise ToolwearError(reason)
    return f"{count(database, 'readings')} inference"


def xml(path):
    from toolwear_services.gateway.controllers.mtconnect.documents import parse

    return f"{sum(1 for _ in parse(path.read_bytes()).iter()):,} elements"


def plant(path):
    return f"{len(load_plant(path).machines):,} machines"


def bundle(path):
    return load_bundle(path).name


def posted(address, media_type):
    def post(path):
        from tests.support.console import browsing

        with browsing(*pipeline(path.parent)[:2]) as client, path.open("rb") as body:
            answer = client.post(f"/api/v1/{address}", content=body, headers={"Content-Type": media_type})
        if answer.is_client_error:
            raise ToolwearError(f"{answer.status_code} {answer.text}")
        return answer.raise_for_status().json()["message"]

    return post


def samples(channels, count, rate_hz, dtype="<i2", sound=False):
    noise = np.random.default_rng(0).integers(-100, 100, count).astype(dtype)
    names = ["microphone"] if sound else ["force_x", *(f"force_{n}" for n in range(1, channels))]
    header = window(stream="sound" if sound else "sensors", duration_s=min(count / rate_hz, 60)).header
    made = tuple(Channel(name, "sound" if sound else "force", rate_hz, noise) for name in names)
    return encode(Window(header, made)).payload


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def machines(number, channels=0):
    listed = ", ".join(f'{{name = "c{n}", modality = "force"}}' for n in range(channels))
    source = f'sources = [{{kind = "folder", path = ".", channels = [{listed}]}}]\n' if channels else ""
    return "".join(f'[[machines]]\nname = "m{n}"\n{source}' for n in range(number)).encode()


def document(inside):
    return b"<MTConnectStreams>" + inside + b"</MTConnectStreams>"


def padded_event(body):
    """A valid event with one more field, which a later release may have added."""
    payload = encode(event()).payload
    return payload[:4] + bytes([payload[4] + 1]) + payload[5:] + b"\xa1x" + body


_LAUGHS = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(10))
_QUEUE = b"machine,program,parts\n"
upload, action = posted("import-queue", "text/csv"), posted("measure", "application/json")
CASES = {
    "Message: 1 s of one channel": (message, lambda: samples(1, 5000, 5000)),
    "Message: 64 channels, 16 MiB": (message, lambda: samples(64, 130_000, 50_000)),
    "Message: 16 million samples at 10 MHz": (message, lambda: samples(1, 16_000_000, 1e7, "i1")),
    "Message: sound at 10 MHz": (message, lambda: samples(1, 16_000_000, 1e7, "i1", sound=True)),
    "Message: 60 s of sound at 1 Hz": (message, lambda: samples(1, 60, 1, sound=True)),
    "Message: sound at 0.001 Hz": (message, lambda: samples(1, 1, 1e-3, sound=True)),
    "Message: 65 channels": (message, lambda: samples(65, 100, 100)),
    "Message: 17 MiB": (message, lambda: samples(1, 17 * MIB, 1e6, "i1")),
    "Message: 16 million levels deep": (message, lambda: padded_event(b"\x91" * 16_000_000 + b"\0")),
    "Message: claims 4 billion items": (message, lambda: b"TW\x01w\x81\xa8channels\xdd\xff\xff\xff\xff"),
    "Message: 5 million flags": (message, lambda: encode(window(flags=("ab",) * 5_000_000)).payload),
    "XML: 199,000 elements": (xml, lambda: document(b'<Load id="a" t="2026">12</Load>' * 199_000)),
    "XML: 4 million elements": (xml, lambda: document(b"<a/>" * 4_000_000)),
    "XML: 5 million levels deep": (xml, lambda: document(b"<a>" * 5_000_000)),
    "XML: a million attributes": (
        xml,
        lambda: document(b"<a %s/>" % b" ".join(b'a%d=""' % n for n in range(10**6))),
    ),
    "XML: entities that expand": (
        xml,
        lambda: b'<!DOCTYPE a [<!ENTITY e0 "x">%s]>' % _LAUGHS + document(b"&e10;"),
    ),
    "XML: 17 MiB": (xml, lambda: document(b" " * 17 * MIB)),
    "Plant file: 3,000 machines of 64 channels": (plant, lambda: machines(3000, 64)),
    "Plant file: 65 channels": (plant, lambda: machines(1, 65)),
    "Plant file: a million levels deep": (plant, lambda: b"a = " + b"[" * 10**6),
    "Plant file: a number of a million digits": (plant, lambda: b"a = " + b"1" * 10**6),
    "Plant file: 9 MiB": (plant, lambda: b"#" * 9 * MIB),
    "Bundle: unpacks to 1 GiB": (bundle, lambda: zipped(**{f"{n}": bytes(64 * MIB) for n in range(16)})),
    "Bundle: a manifest of 200 MiB": (bundle, lambda: zipped(**{"manifest.json": b" " * 200 * MIB})),
    "Bundle: a manifest nested a million deep": (
        bundle,
        lambda: zipped(**{"manifest.json": b'{"a":' * 10**6}),
    ),
    "Bundle: 300 MiB": (bundle, lambda: bytes(300 * MIB)),
    "Upload: 20,000 jobs": (upload, lambda: _QUEUE + b"mill,O1000,5\n" * 20_000),
    "Upload: 4 MiB of jobs": (upload, lambda: _QUEUE + b"mill,O,5\n" * 460_000),
    "Upload: 200 MiB": (upload, lambda: bytes(200 * MIB)),
    "Request: JSON 60,000 levels deep": (action, lambda: b"[" * 60_000),
    "Request: 1 MiB": (action, lambda: b" " * MIB),
}


@click.group()
def main():
    logging.disable(logging.WARNING)


@main.command()
@click.argument("word", default="")
def caps(word):
    """Each case, or those with WORD in their name, in a process capped in memory and CPU time."""
    failed = []
    for name, (_, make) in CASES.items():
        if word in name:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "input")).write_bytes(make())
                if subprocess.run(
                    [sys.executable, "-m", "benchmarks.limits", "child", name, path]
                ).returncode:
                    failed.append(name)
    if failed:
        raise click.ClickException(f"Crashed, or reached a cap: {failed}")


@main.command(hidden=True)
@click.argument("name")
@click.argument("path", type=Path)
def child(name, path):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (TIME_CAP_S, TIME_CAP_S))
    try:
        outcome = CASES[name][0](path)
    except ToolwearError as error:
        outcome = "refused: " + " ".join(str(error).replace(str(path), "It").split())[:90]
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(f"{name:44} {time.process_time():5.1f} s {int(peak_kib) * 1024 / 1e6:5.0f} MB  {outcome}")


def deflated(start, part, repeats):
    """A raw Deflate stream. After a full flush, the same packed bytes can simply be repeated."""
    packer = zlib.compressobj(wbits=-15)
    first, repeated = (packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH) for data in (start, part))
    return first + repeated * repeats + packer.flush()


def write_bomb(path, start, filler, mib):
    part, repeats = filler * (16 * MIB // len(filler)), mib // 16
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(path.stem, deflated(start, part, repeats))
            (member,) = archive.infolist()
            member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, len(start) + mib * MIB
    else:
        path.write_bytes(_packed(path.suffix, start) + _packed(path.suffix, part) * repeats)


@cache
def _packed(suffix, data):
    return {".gz": gzip, ".bz2": bz2, ".xz": lzma}[suffix].compress(data)


def write_mat_bomb(path):
    size = 256 * MIB
    opening = struct.pack("<14I", 14, 48 + size, 6, 8, 6, 0, 5, 8, size // 8, 1, 0x10001, 97, 9, size)
    variable = b"\x78\x9c" + deflated(opening, bytes(16 * MIB), 16)
    path.write_bytes(
        b"MATLAB 5.0".ljust(124) + b"\0\1IM" + (struct.pack("<II", 15, len(variable)) + variable) * 40
    )


def write_parquet_bomb(path):
    import pyarrow.parquet

    table = pyarrow.table({"x": np.zeros(2**24)})
    with pyarrow.parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(9):
            writer.write_table(table)


def write_flac_bomb(path):
    data = bytearray(write_recording(path, np.zeros((5000, 1), np.int16), 48_000).read_bytes())
    data[21] |= 0x0F  # the highest bits of its number of samples
    path.write_bytes(data)


def write_tight_recording(path):
    """Ten minutes at 10 kHz, of silence or of a value that changes once a second."""
    level = np.arange(600, dtype=np.int16) * path.name.startswith("slow")
    if ".csv" in path.suffixes:
        text = b"".join(b"%d\n" % value * 10_000 for value in level)
        path.write_bytes(_packed(path.suffix, b"Sample rate: 10 kHz\nx\n" + text))
    else:
        write_recording(path, level.repeat(10_000)[:, None], 10_000)


@main.command()
@click.argument("word", default="")
def bombs(word):
    """Compressed bombs in each packing and format, then real recordings that pack as tightly."""
    with tempfile.TemporaryDirectory() as folder:
        writers = {}
        for suffix in ("wav", "csv", "tdms", "mat", "parquet"):
            start = write_recording(Path(folder, f"start.{suffix}"), np.ones((600, 1)) / 2, 1000).read_bytes()
            filler = b"0\n" if suffix == "csv" else b"\0"
            for packing in ("gz", "bz2", "xz", "zip"):
                for name, *content in (
                    ("zeros_10GiB", b"", b"\0", 10_240),
                    ("valid_2GiB", start, filler, 2048),
                ):
                    writers[f"{name}.{suffix}.{packing}"] = lambda path, c=content: write_bomb(path, *c)
            if suffix not in ("wav", "csv"):
                writers[f"within_limit.{suffix}.bz2"] = lambda path, s=start: write_bomb(path, s, b"\0", 368)
        writers |= {
            "inner.mat": write_mat_bomb,
            "inner.parquet": write_parquet_bomb,
            "inner.flac": write_flac_bomb,
        }
        real = (
            "silent.wav.bz2",
            "silent.tdms.gz",
            "silent.mat",
            "slow.wav.zip",
            "slow.csv.xz",
            "slow.parquet",
        )
        for name, write in (writers | dict.fromkeys(real, write_tight_recording)).items():
            if word in name:
                write(path := Path(folder, name))
                measure(path)


_ODD_VALUES = (
    *(0, -1, 1, 2**31, 2**62, 2**64 - 1, 1e-300, 1e-6, 1e7, 1e30, 1e308, -1e308, math.inf, math.nan),
    *("", " ", "\0", "*", "é" * 200, "spindle", "sound", "<f8", "<f2", None, True, [], {}, b"", b"\xff" * 64),
    *(datetime(2000, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
)


def mutated(rng, payload):
    """Half the time its bytes. Else one to three of its values, which gets further into the agent."""
    if rng.random() < 0.5:
        damaged = bytearray(payload)
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(min(len(damaged), 600))
            damaged[place : place + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        return bytes(damaged)
    tree = msgspec.msgpack.decode(payload[4:])
    for _ in range(rng.randint(1, 3)):
        node = tree
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list) and rng.random() < 0.95):
                break
            node = node[key]
        node[key] = rng.choice(_ODD_VALUES)
    return payload[:4] + msgspec.msgpack.encode(tree)


def valid_messages(number):
    """One segment. Each is new, so that it updates the tool's state instead of being skipped as a repeat."""
    first = 10 * number
    plain, other = window(first), window(first + 1)
    sound = window(first + 2, stream="sound", duration_s=0.1).header
    closing = {"stretch": number, "stretch_time": plain.header.time, "stretch_clock_s": float(first)}
    return [
        plain,
        Window(other.header, features=extract("sensors", other.channels, other.header.context.conditions)),
        Window(sound, (Channel("microphone", "sound", 48_000.0, plain.channels[0].samples),)),
        event(first + 9, kind="stretch", part_count=number, **closing),
        event(first + 8, kind="state" if number % 5 else "replacement"),
    ]


@main.command()
@click.option("--seconds", default=60, help="Of CPU time.")
@click.option("--seed", default=0)
def fuzz(seconds, seed):
    """Damaged messages through the decoder. Of those that it accepts, some go on to the agent and planner."""
    rng, outcomes, number = random.Random(seed), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        _, database, processor, planner = pipeline(Path(folder))
        while time.process_time() < seconds:
            onward = []
            for envelope in map(encode, valid_messages(number := number + 1)):
                accepted = []
                for payload in (mutated(rng, envelope.payload) for _ in range(100)):
                    try:
                        decode(payload)
                        accepted.append(Envelope(envelope.topic, "mill", payload))
                    except ToolwearError:
                        outcomes["refused"] += 1
                outcomes["accepted"] += len(accepted)
                onward += accepted[:3]
            processor.deliver(onward)
            planner.cycle()
            outcomes["of those, processed and planned"] += len(onward)
        print(dict(outcomes), f"{count(database, 'segments')} segments. Nothing raised.")


if __name__ == "__main__":
    main()
