"""Each kind of fault once, but for the slowest. benchmarks/faults.py runs hundreds."""

from contextlib import closing

from tests.support.faults.embedded import Embedded
from tests.support.faults.fleet import Fleet
from tests.support.faults.trial import disturb, recover, verify

# Kafka's clients wait 30 s for an answer, and each wrong clock takes a restart of its own.
SLOW = {"silence_broker", "clock_5_min_ahead", "clock_2_h_behind"}


def survives_every_fault(rig):
    with closing(rig):
        recover(rig)
        disturb(rig, [each for each in rig.FAULTS if each not in SLOW], seed=0, every_s=0.5)
        assert verify(rig)["refusals"] >= 2


def test_a_fleet_loses_and_doubles_nothing(tmp_path, kafka_server, timescale_server):
    survives_every_fault(Fleet(tmp_path, 0, kafka_server, timescale_server))


def test_the_embedded_run_loses_and_doubles_nothing(tmp_path):
    survives_every_fault(Embedded(tmp_path, 0))
