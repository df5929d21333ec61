"""The product's real processes under load, and each thing that can be done to them.

A fault is a method that takes a seeded generator, and returns once it has put back what it took away.
"""

import itertools
import resource
import subprocess
import threading
import time
from collections import defaultdict, deque
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import text

from tests.support.clocks import WrongClock
from tests.support.faults.supervised import Supervised
from tests.support.faults.workload import CELLS, RECORDING_S, Workload
from tests.support.messages import window
from tests.support.proxy import KafkaProxy, SilentProxy
from tests.support.waiting import wait_until
from toolwear.core.errors import UnavailableError
from toolwear.core.retrying import retry_until_available
from toolwear.messages.codec import encode
from toolwear.messages.limits import MAX_MESSAGE_BYTES
from toolwear.messages.records import Envelope
from toolwear.plant.file import load_plant
from toolwear.store.database import Database
from toolwear_services.gateway.kafka_sink import KafkaSink
from toolwear_services.gateway.spool import Spool
from toolwear_services.gateway.state import machine_folder

_PAST_THE_SESSION_S = (12, 15)  # Kafka gives an agent's partitions away after 10 s


class Rig:
    def __init__(self, folder, seed, mills):
        self.stack = ExitStack()
        self.folder, self.workload = folder, Workload(folder, seed, mills, self.stack)
        self.services = []  # that ever ran
        self.unusable = set()  # hashes of the payloads that must each be set aside once
        self.busy = defaultdict(threading.Lock)  # two faults on one target take turns
        self._numbers, self._entered = itertools.count(), 0

    def supervise(self, command, plant_file, env=None):
        log_file = self.folder / f"{command}-{next(self._numbers)}.log"
        self.services.append(service := Supervised([command, plant_file], log_file, env))
        return service

    def make_entries(self):
        """Those that the database refuses wait for the next call."""
        with suppress(UnavailableError):
            while self._entered < len(self.workload.entries):
                self.workload.enter(self.database, self.workload.entries[self._entered])
                self._entered += 1

    def silence_controller(self, rng):
        """For longer than the gateway waits for an answer."""
        with self.busy["controller"]:
            self.workload.live.link.silence(new_ones_too=True)
            time.sleep(rng.uniform(7, 10))
            self.workload.live.link.silence()

    def damaged(self, rng):
        payload = encode(window(next(self._numbers), machine="stray")).payload
        return rng.choice([rng.randbytes(300), payload[: rng.randrange(150, len(payload))]])

    def dated_ahead(self):
        """Further than any clock is wrong."""
        return encode(window(machine="stray", time=datetime.now(UTC).replace(day=1, year=9000))).payload

    def close(self):
        for service in self.services:
            service.discard()
        self.database.close()
        self.stack.close()


class Fleet(Rig):
    """A gateway, one to three agents and two planners, which start before the schema or the topics exist."""

    FAULTS = (
        *("silence_broker", "silence_database", "clock_in_2000", "clock_15_min_ahead", "clock_2_h_behind"),
        *("clock_5_min_ahead", "put_clock_right", "silence_controller", "restart_gateway"),
        *("kill_gateway", "kill_agent", "kill_planner", "add_agent", "remove_agent", "stop_broker"),
        *("stop_database", "stall_agent", "stall_write", "stall_planner", "send_malformed"),
        *("send_oversized", "send_duplicates", "send_late", "send_future_dated"),
    )

    def __init__(self, folder, seed, kafka_server, timescale_server):
        super().__init__(folder, seed, mills=2)
        self._broker, self._server = kafka_server, timescale_server
        kafka = kafka_server.settings()
        self._to_broker = self.stack.enter_context(KafkaProxy(kafka_server.port))
        self._to_database = self.stack.enter_context(SilentProxy(timescale_server.port))
        proxied = {"brokers": [f"127.0.0.1:{self._to_broker.port}"]}
        plant_file = self.workload.write_plant(
            "fleet", kafka=kafka.model_dump(mode="json", exclude_none=True) | proxied
        )
        url = timescale_server.url(timescale_server.create_database())
        self.database = Database(url)
        url = url.replace(f":{timescale_server.port}/", f":{self._to_database.port}/")
        self._start = partial(self.supervise, plant_file=plant_file, env={"TOOLWEAR_DATABASE_URL": url})
        self._clock = WrongClock(folder, 0)
        self._gateway = self._start("gateway", env=self._clock.env)
        self._agents = [self._start("agent") for _ in range(2)]
        self._planners = [self._start("planner") for _ in range(2)]
        self._outbox, self._held, self._closed = deque(), None, threading.Event()
        self._sender = threading.Thread(target=self._send, args=(kafka,), daemon=True)
        self._sender.start()

    def feed(self):
        if self.busy["clock"].acquire(timeout=RECORDING_S):  # else the fault that has it records
            self._record()
            self.busy["clock"].release()
        envelopes = [encode(message) for message in self.workload.next_messages(14)]
        with self.busy["outbox"]:
            (self._outbox if self._held is None else self._held).append(envelopes)

    def _record(self):
        self.workload.record(self._clock.ahead_s)

    def _send(self, kafka):
        with KafkaSink(kafka) as sink, suppress(UnavailableError):
            while not self._closed.wait(0.05):
                while self._outbox:
                    retry_until_available(partial(sink.deliver, self._outbox.popleft()), self._closed)

    def close(self):
        self._closed.set()
        super().close()
        self._sender.join()

    def kill_gateway(self, rng):
        with self.busy["gateway"]:
            self._gateway.kill()

    def restart_gateway(self, rng):
        with self.busy["gateway"]:
            self._gateway.terminate()

    def clock_5_min_ahead(self, rng):
        self._restart_with_clock(5 * 60)

    def clock_15_min_ahead(self, rng):
        self._restart_with_clock(15 * 60)

    def clock_2_h_behind(self, rng):
        self._restart_with_clock(-2 * 3600)

    def clock_in_2000(self, rng):
        self._restart_with_clock(datetime(2000, 1, 1, 0, 1, tzinfo=UTC).timestamp() - time.time())

    def put_clock_right(self, rng):
        """While the gateway runs."""
        self._set_clock(0, nullcontext())

    def _restart_with_clock(self, ahead_s):
        self._set_clock(ahead_s, self._gateway.killed())

    def _set_clock(self, ahead_s, meanwhile):
        """Until the next fault that sets it. A recording that the old clock dated is waiting.

        The cells pause until that one is taken, since file times of two clocks give no order.
        """
        with self.busy["clock"]:
            self._await_recordings()
            self.workload.await_next_recording()
            with self.busy["gateway"], meanwhile:
                self._record()
                self._clock.set(ahead_s)
            self._await_recordings()

    def _await_recordings(self):
        lines = [f"{cell}: {self.workload.recordings - 1}.wav gave" for cell in CELLS]
        wait_until(lambda: all(line in self._gateway.process.log() for line in lines), 150, every_s=0.2)

    def silence_broker(self, rng):
        self._to_broker.silence()

    def silence_database(self, rng):
        self._to_database.silence()

    def kill_agent(self, rng):
        with self._an_agent(rng) as agent:
            agent.kill()

    def kill_planner(self, rng):
        rng.choice(self._planners).kill()

    def add_agent(self, rng):
        self._agents.append(self._start("agent"))
        if len(self._agents) > 3:
            self._retire(self._agents.pop(0))

    def remove_agent(self, rng):
        agent = self._agents.pop(rng.randrange(len(self._agents)))
        if not self._agents:
            self._agents.append(self._start("agent"))
        self._retire(agent)

    def _retire(self, agent):
        with self.busy[agent]:
            agent.terminate(for_good=True)

    def stop_broker(self, rng):
        self._outage(self._broker, rng)

    def stop_database(self, rng):
        self._outage(self._server, rng)

    def _outage(self, server, rng):
        with self.busy[server.port]:
            server.stop()
            time.sleep(rng.uniform(2, 8))
            server.start()

    def stall_agent(self, rng):
        with self._an_agent(rng) as agent:
            agent.stall(rng.uniform(*_PAST_THE_SESSION_S))

    def stall_write(self, rng):
        """The agents live, and their batches do not end."""
        with suppress(UnavailableError), self.database.write() as connection:
            connection.execute(text("LOCK TABLE partitions"))
            time.sleep(rng.uniform(*_PAST_THE_SESSION_S))

    def stall_planner(self, rng):
        with self.busy[planner := rng.choice(self._planners)]:
            planner.stall(rng.uniform(2, 8))

    def send_malformed(self, rng):
        self._send_unusable(rng, self.damaged(rng))

    def send_oversized(self, rng):
        self._send_unusable(rng, rng.randbytes(8) + bytes(MAX_MESSAGE_BYTES))

    def send_future_dated(self, rng):
        self._send_unusable(rng, self.dated_ahead())

    def send_duplicates(self, rng):
        sent = self.workload.messages
        self._outbox.append([encode(message) for message in rng.sample(sent, min(len(sent), 30))])

    def send_late(self, rng):
        """Some of the mills' messages are overtaken by later ones, and come in any order."""
        with self.busy["late"]:
            self._held = []
            time.sleep(RECORDING_S + 0.5)
            with self.busy["outbox"]:
                late, self._held = list(itertools.chain(*self._held)), None
            time.sleep(rng.uniform(3, 8))
            self._outbox.append(rng.sample(late, len(late)))

    def _send_unusable(self, rng, payload):
        """Into a partition that good messages need."""
        self.unusable.add(hash(payload))
        self._outbox.append([Envelope("sensors", rng.choice(self.workload.mills), payload)])

    @contextmanager
    def _an_agent(self, rng):
        with self.busy[agent := rng.choice(self._agents)]:
            yield agent


class Embedded(Rig):
    """`toolwear run`. Its data folder is a small disk of its own, where this user may mount one."""

    FAULTS = (
        *("silence_controller", "kill", "restart", "stall", "lock_database", "fill_disk"),
        *("kill_on_a_full_disk", "spool_malformed", "spool_future_dated", "tear_spool"),
        "drop_unreadable_file",
    )

    def __init__(self, folder, seed):
        super().__init__(folder, seed, mills=0)
        plant_file = self.workload.write_plant("embedded")
        self._plant = load_plant(plant_file)
        self._plant.data_folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", self._plant.data_folder]
        self.has_own_disk = subprocess.run(mount, capture_output=True).returncode == 0
        self.database = Database(self._plant.database_url)
        self._run = self.supervise("run", plant_file)

    def feed(self):
        self.workload.record()

    def close(self):
        super().close()
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", self._plant.data_folder], check=True)

    def kill(self, rng):
        with self.busy["run"]:
            self._run.kill()

    def restart(self, rng):
        with self.busy["run"]:
            self._run.terminate()

    def stall(self, rng):
        with self.busy["run"]:
            self._run.stall(rng.uniform(1, 3))

    def lock_database(self, rng):
        with suppress(UnavailableError), self.database.write():
            time.sleep(rng.uniform(1, 4))

    def fill_disk(self, rng):
        with self._full_disk():
            time.sleep(rng.uniform(3, 6))

    def kill_on_a_full_disk(self, rng):
        with self._full_disk():
            time.sleep(rng.uniform(3, 6))
            self.kill(rng)

    def spool_malformed(self, rng):
        self._spool_unusable(self.damaged(rng))

    def spool_future_dated(self, rng):
        self._spool_unusable(self.dated_ahead())

    def tear_spool(self, rng):
        """What a power cut leaves at the end of a file."""
        with self._spool_folder() as folder:
            newest = max(folder.glob("*.spool"), default=folder / "000000000001.spool")
            with newest.open("ab") as file:
                file.write(rng.randbytes(rng.randrange(1, 500)))

    def drop_unreadable_file(self, rng):
        (self.folder / rng.choice(CELLS) / f"junk-{next(self._numbers)}.wav").write_bytes(rng.randbytes(999))

    def _spool_unusable(self, payload):
        self.unusable.add(hash(payload))
        with self._spool_folder() as folder, Spool(folder, CELLS[0], 10**9) as spool:
            spool.append([Envelope("sensors", CELLS[0], payload)])

    @contextmanager
    def _spool_folder(self):
        with self.busy["disk"], self.busy["run"], self._run.killed():
            (folder := machine_folder(self._plant, CELLS[0])).mkdir(parents=True, exist_ok=True)
            yield folder

    @contextmanager
    def _full_disk(self):
        ballast, process = self._plant.data_folder / "ballast", self._run.process

        def limit_files(size):
            with suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        with self.busy["disk"]:
            if self.has_own_disk:
                with suppress(OSError):
                    ballast.write_bytes(bytes(64 * 2**20))
            else:
                limit_files(0)
            yield
            ballast.unlink(missing_ok=True)
            limit_files(resource.RLIM_INFINITY)
