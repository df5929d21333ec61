"""A scripted machine for gateway tests, and a sink that keeps what it is given."""

import threading
from contextlib import contextmanager

import numpy as np

from toolwear.core.errors import UnavailableError
from toolwear.messages.codec import decode, encode
from toolwear.messages.records import MachineEvent, Window
from toolwear.plant.file import Plant
from toolwear.plant.machines import GatewaySettings, Machine
from toolwear.signals.channels import Channel
from toolwear_services.gateway.capture import Capture
from toolwear_services.gateway.inputs import Block, ControllerReport
from toolwear_services.gateway.service import run_gateway

START_S = 1_772_438_400.0
CUTTING = {"tool": "5", "program": "O1", "execution": "active", "spindle_rpm": 3000.0, "feed_mm_min": 600.0}


def noise(levels, name="force_x", modality="force", rate_hz=2500.0):
    """`levels` holds pairs of seconds and RMS."""
    rms = np.concatenate([np.full(round(seconds * rate_hz), level) for seconds, level in levels])
    samples = np.random.default_rng(0).normal(size=len(rms)) * rms
    return Channel(name, modality, rate_hz, samples.astype(np.int16))


def microphone(levels):
    return noise(levels, "microphone", "sound", 2000.0)


def captured(channels=(), reports=(), until_s=None, profile=None, segment_s=60, **machine):
    """`reports` holds pairs of seconds and values or a report. Every message passes the agents' checks."""
    capture = Capture(Machine(name="mill", **machine), GatewaySettings(segment_s=segment_s), START_S, profile)
    for time_s, given in reports:
        values, replaced = (
            (given.values, given.replaced) if isinstance(given, ControllerReport) else (given, None)
        )
        capture.report(ControllerReport(values, START_S + time_s, replaced))
    until_s = until_s or max(channel.duration_s for channel in channels)
    messages = []
    for time_s in np.arange(0, until_s, 0.5).tolist():
        capture.add(Block(tuple(each.between(time_s, time_s + 0.5) for each in channels), START_S + time_s))
        messages += capture.advance(START_S + time_s)
    return [decode(encode(each).payload) for each in messages + capture.close(START_S + until_s)]


def windows(messages):
    return [each for each in messages if isinstance(each, Window)]


def events(messages, kind):
    return [each for each in messages if isinstance(each, MachineEvent) and each.kind == kind]


def spans(messages):
    return [
        (round(each.header.time.timestamp() - START_S, 1), each.header.duration_s)
        for each in windows(messages)
    ]


def cutting_s(messages):
    return sum(each.cutting_clock_s - each.stretch_clock_s for each in events(messages, "stretch"))


class CollectingSink:
    def __init__(self, available=True):
        self.available = available
        self.messages = []

    def deliver(self, envelopes):
        if not self.available:
            raise UnavailableError("The sink is unavailable.")
        self.messages += [decode(each.payload) for each in envelopes]

    def health(self):
        heartbeats = events(self.messages, "heartbeat")
        return heartbeats[-1].health.sources if heartbeats else {}


def plant_of(folder, *machines, **gateway):
    settings = {"machines": machines, "gateway": {"heartbeat_s": 0.2, **gateway}}
    return Plant.model_validate(settings, context={"folder": folder})


@contextmanager
def running(plant, sink, **options):
    stop = threading.Event()
    thread = threading.Thread(target=run_gateway, args=(plant, sink, stop), kwargs=options)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join()
