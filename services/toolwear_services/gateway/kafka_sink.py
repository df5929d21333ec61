"""Delivery to Kafka."""

import time
from collections.abc import Sequence
from types import TracebackType
from typing import Self

from kafka import KafkaProducer
from kafka.errors import KafkaError

from toolwear.core.errors import UnavailableError
from toolwear.messages.kafka import MAX_RECORD_BYTES, client_options, ensure_topics
from toolwear.messages.records import Envelope
from toolwear.plant.servers import KafkaSettings


class KafkaSink:
    """The producer's buffer has no bound of its own, so it never holds more than one call's messages."""

    def __init__(self, settings: KafkaSettings, timeout_s: float = 60.0) -> None:
        self._settings, self._timeout_s = settings, timeout_s
        self._options = client_options(settings)
        self._producer: KafkaProducer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._disconnect()

    def deliver(self, envelopes: Sequence[Envelope]) -> None:
        try:
            producer = self._producer = self._producer or self._connect()
            futures = [
                producer.send(self._settings.topic(each.topic), each.payload, each.machine.encode())
                for each in envelopes
            ]
            deadline_s = time.monotonic() + self._timeout_s
            for future in futures:  # `flush` returns normally even when every message has expired
                future.get(timeout=max(deadline_s - time.monotonic(), 0.001))
        except (KafkaError, OSError) as error:
            # A new producer starts with an empty buffer, and finds topics that were recreated.
            self._disconnect()
            brokers = ", ".join(self._settings.brokers)
            raise UnavailableError(f"Kafka at {brokers} did not accept the messages: {error}.") from error

    def _connect(self) -> KafkaProducer:
        ensure_topics(self._settings)
        return KafkaProducer(
            **self._options,
            max_request_size=MAX_RECORD_BYTES,
            allow_auto_create_topics=False,
            bootstrap_timeout_ms=5000,
            max_block_ms=10_000,
            reconnect_backoff_max_ms=2000,
            metrics_enabled=False,
        )

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            try:
                producer.close(timeout=0)
            except KafkaError:
                # With unsent messages `close` raises first, and would leave its thread holding them.
                producer._sender.force_close()
