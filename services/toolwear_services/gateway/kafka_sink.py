"""Delivery to Kafka."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from kafka import KafkaProducer
from kafka.errors import KafkaError

from toolwear.core.clock import steady_s
from toolwear.core.errors import UnavailableError
from toolwear.messages.broker_clock import BrokerClock, clock_headers
from toolwear.messages.kafka import client_options, close_producer, ensure_topics, open_producer
from toolwear.messages.records import ClockReport, Envelope
from toolwear.plant.servers import KafkaSettings


class KafkaSink:
    """The producer's buffer has no bound of its own, so it never holds more than one call's messages."""

    def __init__(self, settings: KafkaSettings, timeout_s: float = 60.0) -> None:
        self._settings, self._timeout_s = settings, timeout_s
        client_options(settings)  # a missing password or certificate is reported now
        self._clock = BrokerClock(settings)
        self._producer: KafkaProducer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._disconnect()

    def now_s(self) -> float:
        """By the broker's clock."""
        with self._connected():
            return self._clock.now_s()

    def deliver(self, envelopes: Sequence[Envelope]) -> None:
        """A message that comes without a clock report is taken to be dated by this computer's clock."""
        with self._connected() as producer:
            sent_s, now_s = steady_s(), self._clock.now_s()
            own = ClockReport(time.time() - now_s, time.time() - now_s, now_s)
            futures = [
                producer.send(
                    self._settings.topic(each.topic),
                    each.payload,
                    each.machine.encode(),
                    clock_headers(each.clock or own),
                )
                for each in envelopes
            ]
            deadline_s = time.monotonic() + self._timeout_s
            for future in futures:  # `flush` returns normally even when every message has expired
                acknowledgement = future.get(timeout=max(deadline_s - time.monotonic(), 0.001))
                if future is futures[0]:
                    self._clock.note(acknowledgement, sent_s)

    @contextmanager
    def _connected(self) -> Iterator[KafkaProducer]:
        try:
            if self._producer is None:
                ensure_topics(self._settings)
                self._producer = open_producer(self._settings)
                self._clock.probe(self._producer)
            yield self._producer
        except (KafkaError, OSError) as error:
            # A new producer starts with an empty buffer, and finds topics that were recreated.
            self._disconnect()
            brokers = ", ".join(self._settings.brokers)
            raise UnavailableError(f"Kafka at {brokers} did not accept the messages: {error}.") from error

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            close_producer(producer)
