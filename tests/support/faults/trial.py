"""Rounds of faults, and what must hold after them."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults.workload import RECORDING_S
from tests.support.messages import count, rows
from tests.support.waiting import wait_until

_RECOVERY_S = 150  # any longer is a hang
_KEY = "machine, time, stream, first_sample"
_INFERENCES = f"SELECT {_KEY}, model_version, wear_um, wear_class, chip FROM readings"
_SEGMENTS = (
    "SELECT machine, time, pocket, cutting_min, unseen_min, sensor_windows, sound_windows FROM segments"
)
_CURVES = (
    "SELECT machine, time, pocket, basis, cutting_min, wear_um, wear_low_um, wear_high_um FROM wear_curve"
)
_STATES = """
    SELECT machine, started_at, pocket, ended_at, tool_type, basis, cutting_min, unknown_min, wear_um,
        wear_low_um, wear_high_um, remaining_min, wear_class
    FROM lives JOIN conditions ON life_id = id"""


def disturb(rig, faults, seed, every_s):
    """One round under load. Faults overlap. Returns the seconds from the last one's end to full recovery."""
    with ThreadPoolExecutor(len(faults)) as threads:

        def inject(number):
            time.sleep(number * every_s + random.Random(f"{seed} {number} delay").random())
            getattr(rig, faults[number])(random.Random(f"{seed} {number}"))

        injecting = [threads.submit(inject, number) for number in range(len(faults))]
        while not all(fault.done() for fault in injecting):
            rig.feed()
            time.sleep(RECORDING_S)
    for fault in injecting:
        fault.result()
    return recover(rig)


def recover(rig):
    """Nothing is killed meanwhile, so a process that hangs stays in the way."""

    def caught_up():
        database = rig.database
        stored = database.has_schema() and rig.workload.is_stored_in(database)
        return stored and not count(database, "arrivals WHERE machine LIKE 'cell%'") + count(
            database, "refolds"
        )

    began_s = time.monotonic()
    rig.feed()
    wait_until(
        caught_up, _RECOVERY_S, lambda: f"Missing: {rig.workload.shortfall}\n{_logs(rig)}", every_s=0.5
    )
    return time.monotonic() - began_s


def verify(rig):
    """Ends the rig's processes. Returns how much was compared."""
    database = rig.database

    def at_rest():
        waiting = count(database, "arrivals") + count(database, "refolds")
        return not waiting and count(database, "set_aside") >= len(rig.unusable)

    wait_until(at_rest, _RECOVERY_S, lambda: _logs(rig))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda service: service.terminate(for_good=True), rig.services))

    assert count(database, "set_aside") == len(rig.unusable), rows(database, "SELECT reason FROM set_aside")
    assert not count(database, "partitions WHERE expired_messages > 0"), "An agent skipped a message."
    with rig.workload.undisturbed() as undisturbed:
        windows = _table(undisturbed, f"SELECT {_KEY} FROM windows")
        assert _table(database, f"SELECT {_KEY} FROM readings") == windows, (
            "Not one inference for each window."
        )
        compared = {}
        for name, query in {
            "inferences": _INFERENCES,
            "segments": _SEGMENTS,
            "points": _CURVES,
            "lives": _STATES,
        }.items():
            found, expected = _table(database, query), _table(undisturbed, query)
            assert len(found) == len(expected) > 0, f"{len(found)} {name}, and {len(expected)} undisturbed."
            for row, expected_row in zip(found, expected, strict=True):
                near = tuple(pytest.approx(v, rel=1e-4) if isinstance(v, float) else v for v in expected_row)
                assert row == near, f"{name}: {row} is not {expected_row}"
            compared[name] = len(found)
    return compared | {"refusals": len(rig.unusable)}


def _table(database, query):
    """Sorted, with times as SQLite writes them."""

    def plain(value):
        return value.strftime("%Y-%m-%d %H:%M:%S.%f") if hasattr(value, "strftime") else value

    return sorted((tuple(map(plain, row)) for row in rows(database, query)), key=lambda row: row[:3])


def _logs(rig):
    return "\n".join(f"--- {service.name}\n{service.process.log()[-1500:]}" for service in rig.services)
