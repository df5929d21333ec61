"""Running a gateway: a thread for each machine fills its spool, and one thread empties them all."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from threading import Event, Thread

from toolwear.core import liveness
from toolwear.core.errors import ToolwearError, UnavailableError
from toolwear.core.retrying import retry_until_available
from toolwear.messages.records import Envelope
from toolwear.messages.sink import Sink
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear_services.gateway import metrics
from toolwear_services.gateway.folders import take_over_folders
from toolwear_services.gateway.inputs import Connections
from toolwear_services.gateway.kinds import connections_of
from toolwear_services.gateway.machine_gateway import MachineGateway
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import machine_folder

log = logging.getLogger(__name__)

_IDLE_S = 0.2
_LAST_DELIVERY_S = 5.0
_ROUND_BYTES = 16 * 2**20
_Round = dict[Spool, list[Envelope]]


def connected_machines(plant: Plant, names: Sequence[str] = ()) -> list[Machine]:
    """The named machines, or else all that have a source or a controller."""
    if names:
        return [plant.machine(name) for name in dict.fromkeys(names)]
    return [machine for machine in plant.machines if machine.sources or machine.controller]


def run_gateway(
    plant: Plant,
    sink: Sink,
    stop: Event,
    machines: Sequence[str] = (),
    connections: Mapping[str, Connections] | None = None,
    sink_now_s: Callable[[], float] | None = None,
) -> None:
    """Returns when `stop` is set, or when every input has ended and everything is delivered.

    `connections` replace the plant file's, by machine. What cannot be delivered stays in the spool.
    `sink_now_s` reads the sink's clock, where that is not this computer's.
    """
    given = connections or {}
    served = connected_machines(plant, machines or [*given, *(m.name for m in connected_machines(plant))])
    _check_one_reads_stdin(served)
    left = take_over_folders(plant, served)
    inputs = [
        given.get(machine.name) or connections_of(machine, machine_folder(plant, machine.name))
        for machine in served
    ]
    cap_bytes = round(plant.gateway.spool_cap_mb * 1e6)
    halt, captured, give_up = Event(), Event(), Event()
    failures: list[BaseException] = []

    def start(name: str, work: Callable[[], None]) -> Thread:
        def guarded() -> None:
            try:
                with liveness.watched(name):
                    work()
            except BaseException as error:
                failures.append(error)
                halt.set()

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def wait_for(threads: Sequence[Thread]) -> None:
        while any(thread.is_alive() for thread in threads) and not (halt.is_set() or stop.wait(_IDLE_S)):
            continue

    with ExitStack() as stack:
        spools = [
            stack.enter_context(Spool(machine_folder(plant, m.name), m.name, cap_bytes)) for m in served
        ]
        stack.callback(halt.set)
        gateways = [
            start(f"gateway for {machine.name}", MachineGateway(plant, machine, its_inputs, spool, halt).run)
            for machine, its_inputs, spool in zip(served, inputs, spools, strict=True)
        ]
        send = partial(_send, spools, sink, sink_now_s or time.time)
        for folder, name in left.items():
            with suppress(ToolwearError):  # another gateway was first
                spools.append(stack.enter_context(Spool(folder, name, cap_bytes)))
        delivery = start("gateway's delivery", partial(_deliver, spools, send, captured, give_up))
        wait_for(gateways)
        if not any(gateway.is_alive() for gateway in gateways):
            captured.set()
            wait_for([delivery])
        halt.set()
        for gateway in gateways:
            gateway.join()
        captured.set()
        delivery.join(_LAST_DELIVERY_S)
        give_up.set()
        if waiting := sum(spool.waiting_bytes for spool in spools):
            log.warning(
                "%.1f MB are still in the spool, and will be sent when the gateway next runs.", waiting / 1e6
            )
    if failures:
        raise failures[0]


def _deliver(
    spools: Sequence[Spool], send: Callable[[_Round], None], captured: Event, give_up: Event
) -> None:
    turns = deque(spools)
    while True:
        liveness.report_alive()
        is_last = captured.is_set()
        by_spool = _next_round(turns)
        if by_spool:
            with suppress(UnavailableError):  # raised only once `give_up` is set
                retry_until_available(partial(send, by_spool), give_up)
        elif is_last:
            return
        if give_up.is_set():  # the spools are closed
            return
        for spool in by_spool:
            spool.acknowledge()
        metrics.delivered.inc(sum(map(len, by_spool.values())))
        if not any(spool.waiting_bytes for spool in spools):
            captured.wait(_IDLE_S)


def _send(spools: Sequence[Spool], sink: Sink, sink_now_s: Callable[[], float], by_spool: _Round) -> None:
    for spool in spools:
        spool.clock.keep_saved()
    reports = {spool: spool.clock_report(sink_now_s()) for spool in by_spool}
    sink.deliver([replace(each, clock=reports[spool]) for spool, batch in by_spool.items() for each in batch])


def _next_round(turns: deque[Spool]) -> _Round:
    """Takes from each spool in turn, so that one machine's backlog holds up no other."""
    by_spool: _Round = {}
    size = 0
    for _ in range(len(turns)):
        turns.rotate(-1)
        if batch := turns[-1].peek():
            by_spool[turns[-1]] = batch
            size += sum(len(envelope.payload) for envelope in batch)
            if size >= _ROUND_BYTES:
                break
    return by_spool


def _check_one_reads_stdin(machines: Sequence[Machine]) -> None:
    readers = [machine.name for machine in machines for source in machine.sources if source.kind == "stdin"]
    if len(readers) > 1:
        raise ToolwearError(
            f"Only one source can read standard input, but {' and '.join(readers)} are set to read it. "
            "Run a gateway for each, with --machine."
        )
