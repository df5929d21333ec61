"""The gateway's Prometheus metrics."""

from prometheus_client import Counter, Gauge

from toolwear.messages.records import GatewayHealth
from toolwear_services.gateway.input_thread import OK

delivered = Counter("toolwear_gateway_delivered_messages", "Messages delivered to Kafka or the database.")
_spool = Gauge("toolwear_gateway_spool_bytes", "Bytes waiting for delivery.", ["machine"])
_dropped = Gauge("toolwear_gateway_dropped_messages", "Messages lost since the spool was made.", ["machine"])
_up = Gauge("toolwear_gateway_input_up", "1 while a source or controller works.", ["machine", "input"])


def show_health(machine: str, health: GatewayHealth, inputs: list[str]) -> None:
    _spool.labels(machine).set(health.spool_bytes)
    _dropped.labels(machine).set(health.dropped_messages)
    for name in inputs:
        _up.labels(machine, name).set(health.sources[name] == OK)
