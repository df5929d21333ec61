"""Samples from an MQTT broker: JSON values and lists, or binary blocks."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray
from paho.mqtt.client import MQTTMessage

from toolwear.core.errors import ToolwearError
from toolwear.plant.sources import MqttChannelSettings, MqttSourceSettings
from toolwear.signals.channels import Channel
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.links.mqtt import (
    ABSENT,
    UnusableMessageError,
    content_of,
    missing_keys_error,
    subscribe,
    value_at,
)
from toolwear_services.gateway.links.numbers import number
from toolwear_services.gateway.tracks import is_held


class MqttSource:
    def __init__(self, settings: MqttSourceSettings) -> None:
        self._settings = settings
        self._timed_out = False  # then the broker's retained values are stale too
        self._channels_on: defaultdict[str, list[MqttChannelSettings]] = defaultdict(list)
        for channel in settings.channels:
            self._channels_on[channel.topic or settings.topic or ""].append(channel)

    def blocks(self, stop: Event) -> Iterator[Block]:
        held: dict[str, tuple[float, Channel]] = {}
        for channels in subscribe(self._settings, list(self._channels_on), self._read, stop):
            now_s, arrived = time.monotonic(), channels or ()
            held |= {each.name: (now_s, each) for each in arrived if is_held(each)}
            # The gateway holds a level for ever, so a publisher that has stopped must become a gap here.
            stale = [
                name for name, (received_s, _) in held.items() if now_s - received_s > self._settings.stale_s
            ]
            unknown = [replace(held.pop(name)[1], samples=np.full(1, np.nan, np.float32)) for name in stale]
            if arrived or unknown or held:
                yield Block((*arrived, *unknown))
            if unknown and not held:
                self._timed_out = True
                raise ToolwearError(
                    f"No value has arrived for {self._settings.stale_s:g} s. "
                    "Check the publisher, or raise `stale_s`."
                )

    def channels_in(self, topic: str, payload: bytes) -> tuple[Channel, ...]:
        settings, wanted = self._settings, self._channels_on[topic]
        found = (
            _from_json(payload, wanted) if settings.format == "json" else self._from_binary(payload, wanted)
        )
        return tuple(
            Channel(each.name, each.modality, settings.rate_hz, found[each.name], each.kind, each.scale)
            for each in wanted
            if len(found.get(each.name, ()))
        )

    def _read(self, message: MQTTMessage) -> tuple[Channel, ...]:
        channels = self.channels_in(message.topic, bytes(message.payload))
        if not message.retain:
            self._timed_out = False
            return channels
        # A retained level is still valid. A retained block was sampled at some time in the past.
        return tuple(c for c in channels if is_held(c) and c.samples.size == 1 and not self._timed_out)

    def _from_binary(self, payload: bytes, wanted: Sequence[MqttChannelSettings]) -> dict[str, NDArray[Any]]:
        dtype = np.dtype(self._settings.format).newbyteorder("<")
        if len(payload) % (dtype.itemsize * len(wanted)):
            raise UnusableMessageError(
                f"has {len(payload)} bytes, which do not divide into frames of {len(wanted)} "
                f"{self._settings.format} samples. Check `format` and `channels`."
            )
        columns = np.frombuffer(payload, dtype).reshape(-1, len(wanted)).T.copy()
        return {each.name: samples for each, samples in zip(wanted, columns, strict=True)}


def _from_json(payload: bytes, wanted: Sequence[MqttChannelSettings]) -> dict[str, NDArray[Any]]:
    content, keys = content_of(payload), {each.name: each.key or each.name for each in wanted}
    is_bare = len(wanted) == 1 and not isinstance(content, dict)
    values = {name: content if is_bare else value_at(content, key) for name, key in keys.items()}
    if all(value is ABSENT for value in values.values()):
        raise missing_keys_error(keys.values(), content, "each channel's `key`")
    return {name: _samples(keys[name], value) for name, value in values.items() if value is not ABSENT}


def _samples(key: str, value: Any) -> NDArray[np.float32]:
    listed = value if isinstance(value, list) else [value]
    numbers = [number(each) for each in listed]
    for each, parsed in zip(listed, numbers, strict=True):
        if parsed is None and not (each is None or each == "" or isinstance(each, float)):
            shown = repr(each[:40]) if isinstance(each, str) else f"a {type(each).__name__}"
            raise UnusableMessageError(
                f"has {shown} for {key}, which is not a number. Check the channel's `key`."
            )
    with np.errstate(over="ignore"):
        return np.array(numbers, np.float32)
