"""CPU time for a window: in one process, and from Kafka to its stored row."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.load import Fleet, windows_of
from benchmarks.speed.models import DEFAULT_SOUND, mm_dl, precision_of
from benchmarks.speed.sites import TOOLWEAR, Servers, Site, cpu_s, server_cpu_s
from benchmarks.speed.tables import print_table
from toolwear.core.vocabulary import MODEL_REFUSED, STREAMS, Stream
from toolwear.features.extract import extract
from toolwear.messages.records import Window
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.plant.machines import GatewaySettings
from toolwear_services.cli.tuning import tune_process

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
INFERENCES = f"readings WHERE NOT flags ? '{MODEL_REFUSED}'"
_MACHINES = 100
_WINDOW_ROUNDS, _KAFKA_ROUNDS = 15, 3
_PLAIN_ROWS = """
CREATE TABLE plain_rows (
    time timestamptz, machine text, stream text, outputs jsonb, PRIMARY KEY (machine, time, stream));
SELECT create_hypertable('plain_rows', by_range('time'), create_default_indexes => false)
"""


def compare_windows(paper_cnn: Path) -> None:
    from threadpoolctl import threadpool_limits

    from benchmarks.speed.plain import PlainPipeline

    tune_process()  # as every toolwear command does; here the plain pipeline gets it too
    plain, rows = PlainPipeline(), []
    for label, stream, model in (
        (f"10 s of sound, the paper's CNN in {precision_of(paper_cnn)}", "sound", paper_cnn),
        ("10 s of sound, the default model", "sound", DEFAULT_SOUND),
        ("1 s of 7 channels at 50 kHz, MM-DL", "sensors", mm_dl()),
    ):
        windows = windows_of(stream)[:24]
        with threadpool_limits(1):
            plain_ms, ours_ms = _in_turn(
                lambda windows=windows: [plain.infer(window) for window in windows],
                partial(_infer, load_bundle(model), windows),
                count=len(windows),
            )
        rows.append((label, f"{plain_ms:.1f} ms", f"{ours_ms:.2f} ms", f"{plain_ms / ours_ms:.1f}x"))
    print_table(("From samples to an inference", "Plain", "toolwear", "Gain"), rows)


def _infer(bundle: Bundle, windows: Sequence[Window]) -> None:
    bundle.infer([extract(w.header.stream, w.channels, w.header.context.conditions) for w in windows])


def _in_turn(*pipelines: Callable[[], object], count: int) -> list[float]:
    """Median milliseconds. In turn, so that a busy spell slows them all; the first round warms up."""
    times_ms: list[list[float]] = [[] for _ in pipelines]
    for _ in range(1 + _WINDOW_ROUNDS):
        for pipeline, times in zip(pipelines, times_ms, strict=True):
            began_s = time.process_time()
            pipeline()
            times.append(1000 * (time.process_time() - began_s) / count)
    return [median(times[1:]) for times in times_ms]


def compare_pipelines(on: Servers, paper_cnn: Path, quix: Path, windows: int) -> None:
    peer, agent = ("-m", "benchmarks.speed.peers"), (*TOOLWEAR, "agent")
    peers = {
        "Plain on Faust": time_consumer(on, (*peer, "faust"), windows, ONE_THREAD),
        "Plain on Quix Streams": time_consumer(
            on, (*peer, "quix"), windows, ONE_THREAD | {"PYTHONPATH": str(quix)}
        ),
    }
    ours = {
        "toolwear": time_consumer(on, agent, windows),
        "toolwear, the paper's CNN": time_consumer(on, agent, windows, sound_model=paper_cnn),
    }
    rows = []
    for name, times in (peers | ours).items():
        row = [name]
        for stream in STREAMS:
            own_ms, database_ms = times[stream]
            gain = min(one[stream][0] for one in peers.values()) / own_ms
            row += [f"{own_ms:.2f} ms", f"{gain:.1f}x", f"{database_ms:.2f} ms"]
        rows.append(row)
    columns = [name for stream in STREAMS for name in (stream.title(), "Gain", "Database")]
    print_table(("From Kafka to a stored row", *columns), rows)


def time_consumer(
    on: Servers,
    command: Sequence[str],
    windows: int,
    variables: Mapping[str, str] = {},
    sound_model: Path = DEFAULT_SOUND,
) -> dict[Stream, tuple[float, float]]:
    """Median CPU milliseconds a window, of the consumer with all its threads and of the database."""
    rows = INFERENCES if "agent" in command else "plain_rows"
    with Site(on, _MACHINES, sound_model) as site:
        site.query(_PLAIN_ROWS)
        consumer, fleet = site.start(*command, **variables), Fleet(site.kafka, _MACHINES, GatewaySettings())

        def spent_ms(stream: Stream, count: int) -> tuple[float, float]:
            own_s, database_s = cpu_s([consumer]), server_cpu_s(on.timescale)
            fleet.burst(stream, count)
            site.wait_for(lambda: site.count(rows) == fleet.windows)
            own_s, database_s = cpu_s([consumer]) - own_s, server_cpu_s(on.timescale) - database_s
            return 1000 * own_s / count, 1000 * database_s / count

        times = {}
        for stream in STREAMS:
            spent_ms(stream, _MACHINES)  # warms up
            rounds = [spent_ms(stream, windows) for _ in range(_KAFKA_ROUNDS)]
            times[stream] = tuple(map(median, zip(*rounds, strict=True)))
        return times
