"""What a gateway costs, sending to a real Kafka: a microphone and 7 channels at 50 kHz, always cutting.

Usage: python -m benchmarks.gateway [live] [outage]   (outage needs 6 GB of disk)
"""

import logging
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from infra.servers import KafkaServer, kafka_server
from toolwear.messages.records import Envelope
from toolwear.plant.file import Plant
from toolwear.plant.servers import KafkaSettings
from toolwear.signals.channels import Channel
from toolwear.simulation.load import load_windows
from toolwear_services.gateway.capture import Capture
from toolwear_services.gateway.inputs import Block, Connections, ControllerReport, Values
from toolwear_services.gateway.kafka_sink import KafkaSink
from toolwear_services.gateway.packing import Packer
from toolwear_services.gateway.service import run_gateway
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import machine_folder

BLOCK_S = 0.25
CUTTING = Values(tool="1", program="O1", execution="active", spindle_rpm=3000.0, feed_mm_min=900.0)


class LoopedMachine:
    """A source and a controller. Its feed changes as often as a real machine's."""

    def __init__(self) -> None:
        firsts = {window.header.stream: window.channels for window in reversed(load_windows(1))}
        channels = [channel for stream in firsts.values() for channel in stream]
        self.cycle: list[tuple[Channel, ...]] = [
            tuple(each.between(n * BLOCK_S, (n + 1) * BLOCK_S) for each in channels) for n in range(4)
        ]

    def blocks(self, stop: threading.Event) -> Iterator[Block]:
        began_s, count = time.time(), 0
        while not stop.wait(began_s + (count := count + 1) * BLOCK_S - time.time()):
            yield Block(self.cycle[count % 4])

    def reports(self, stop: threading.Event) -> Iterator[ControllerReport]:
        yield ControllerReport(CUTTING)
        while not stop.wait(0.6):
            yield ControllerReport(Values(feed_mm_min=800 + time.time() * 997 % 200))


class CountingSink:
    def __init__(self, sink: KafkaSink) -> None:
        self.sink, self.size, self.windows, self.largest_mb = sink, 0, 0, 0.0

    def deliver(self, envelopes: Sequence[Envelope]) -> None:
        self.largest_mb = max(self.largest_mb, psutil.Process().memory_info().rss / 1e6)
        self.sink.deliver(envelopes)
        self.size += sum(len(each.payload) for each in envelopes)
        self.windows += sum(each.topic != "events" for each in envelopes)


@contextmanager
def plant_and_sink(kafka: KafkaSettings, machines: int, send: str) -> Iterator[tuple[Plant, CountingSink]]:
    with tempfile.TemporaryDirectory() as folder, KafkaSink(kafka) as sink:
        fleet = [{"name": f"mill-{number}"} for number in range(machines)]
        settings = {"kafka": kafka, "gateway": {"send": send}, "machines": fleet}
        yield Plant.model_validate(settings, context={"folder": Path(folder)}), CountingSink(sink)


def live(server: KafkaServer, machines: int, send: str, seconds: float = 60) -> None:
    looped, stop = LoopedMachine(), threading.Event()
    with plant_and_sink(server.settings(), machines, send) as (plant, sink):
        connections = {each.name: Connections({"daq": looped}, looped) for each in plant.machines}
        thread = threading.Thread(target=run_gateway, args=(plant, sink, stop, (), connections))
        thread.start()
        time.sleep(25)  # past the imports and the first windows, which keep their samples
        began = time.process_time(), sink.size, sink.windows
        time.sleep(seconds)
        cpu_s, size, windows = time.process_time() - began[0], sink.size - began[1], sink.windows - began[2]
        stop.set()
        thread.join()
    each_s = seconds * machines
    rates = f"{size / each_s / 1e3:.1f} kB/s and {windows / each_s:.2f} windows/s"
    cost = f"{cpu_s / each_s:.2%} of a core, {rates}"
    print(f"{machines:2} machines, {send:9}: each {cost}; {sink.largest_mb:.0f} MB in all", flush=True)


def outage(server: KafkaServer, seconds: int = 3600) -> None:
    """An hour's capture is spooled as fast as it can be made, and a gateway then drains it."""
    looped, start_s, windows = LoopedMachine(), time.time() - seconds, 0
    with plant_and_sink(server.settings(), 1, "waveforms") as (plant, sink):
        [machine] = plant.machines
        capture, packer = Capture(machine, plant.gateway, start_s), Packer(plant.gateway)
        capture.report(ControllerReport(CUTTING))
        cap_bytes = round(plant.gateway.spool_cap_mb * 1e6)
        with Spool(machine_folder(plant, machine.name), machine.name, cap_bytes) as spool:
            for count in range(round(seconds / BLOCK_S)):
                capture.add(Block(looped.cycle[count % 4], start_s + count * BLOCK_S))
                envelopes = list(packer.pack(capture.advance(start_s + count * BLOCK_S)))
                windows += sum(each.topic != "events" for each in envelopes)
                spool.append(envelopes)
            print(f"An hour: {spool.waiting_bytes / 1e9:.2f} GB spooled, {spool.dropped_messages} dropped")
        began_s, began_cpu_s = time.monotonic(), time.process_time()
        run_gateway(plant, sink, threading.Event(), [machine.name])
        print(
            f"Drained {sink.windows} of {windows} windows in {time.monotonic() - began_s:.0f} s "
            f"({time.process_time() - began_cpu_s:.0f} s of CPU), within {sink.largest_mb:.0f} MB"
        )


if __name__ == "__main__":
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    parts = sys.argv[1:] or ["outage", "live"]
    with kafka_server() as broker:
        if "outage" in parts:
            outage(broker)
        if "live" in parts:
            for machine_count, what in ((1, "waveforms"), (1, "features"), (8, "waveforms"), (8, "features")):
                live(broker, machine_count, what)
