"""Subscribing to an MQTT broker, and finding values in its messages. Nothing is ever published."""

import json
import logging
import re
import time
from collections.abc import Callable, Collection, Iterator
from threading import Event
from typing import Any, TypeVar

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from toolwear.core.errors import ToolwearError
from toolwear.core.tls import certificate_problem, client_context
from toolwear.plant.links import MqttLink
from toolwear_services.gateway.links.text import decoded

log = logging.getLogger(__name__)
Content = TypeVar("Content")

MAX_PAYLOAD_BYTES = 4 * 2**20
ABSENT = object()
_WAIT_S = 0.2
_ANSWER_S = 10
_UNUSABLE_IN_A_ROW = 20
_FIRST_USABLE_S = 2.0


class UnusableMessageError(Exception):
    """Its text completes the sentence "A message on <topic> ..."."""


def subscribe(
    link: MqttLink, topics: Collection[str], read: Callable[[MQTTMessage], Content], stop: Event
) -> Iterator[Content | None]:
    """What `read` makes of each message, and None several times a second while none comes.

    A stray unusable message is skipped: reconnecting would lose the good ones behind it.
    """
    failure, failed_s, in_a_row, had_usable = "", 0.0, 0, False
    warned: set[str] = set()
    for message in _messages(link, topics, stop):
        content = None
        try:
            if message is not None:
                if len(message.payload) > MAX_PAYLOAD_BYTES:
                    raise UnusableMessageError(f"has over {MAX_PAYLOAD_BYTES:,} bytes. Send smaller ones.")
                content, in_a_row, had_usable = read(message), 0, True
        except UnusableMessageError as error:
            assert message is not None
            failure, failed_s = f"A message on {message.topic} {error}", failed_s or time.monotonic()
            in_a_row += 1
            if had_usable and message.topic not in warned:
                warned.add(message.topic)
                log.warning("%s", failure)
        never_usable = failure and not had_usable and time.monotonic() - failed_s > _FIRST_USABLE_S
        if never_usable or in_a_row >= _UNUSABLE_IN_A_ROW:
            raise ToolwearError(failure)
        yield content


def content_of(payload: bytes) -> Any:
    """JSON, or a bare value such as 12.5 or ACTIVE as text."""
    text = decoded(payload).rstrip("\0").strip()
    try:
        is_binary = re.search(r"[\x00-\x08\x0e-\x1f]", text)
        is_bare = not (is_binary or text.startswith(("{", "[", '"')) or text == "null")
        return text if is_bare else json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise UnusableMessageError("is not JSON. Check the publisher, and `format`.") from error


def value_at(content: Any, key: str) -> Any:
    """In any letter case, with dots between levels. ABSENT where the message lacks it."""
    if not isinstance(content, dict):
        return ABSENT
    members = {name.casefold(): value for name, value in content.items()}
    if key.casefold() in members:
        return content.get(key, members[key.casefold()])
    first, dot, rest = key.casefold().partition(".")
    return value_at(members.get(first), rest) if dot else ABSENT


def missing_keys_error(keys: Collection[str], content: Any, setting: str) -> UnusableMessageError:
    found = repr(", ".join(content)[:200]) if isinstance(content, dict) else "no JSON object"
    return UnusableMessageError(f"has none of the keys {', '.join(keys)}. It has {found}. Set {setting}.")


def _messages(link: MqttLink, topics: Collection[str], stop: Event) -> Iterator[MQTTMessage | None]:
    broker = f"The MQTT broker at {link.host}:{link.broker_port}"
    client, inbox, answers = _client(link), list[MQTTMessage](), dict[str, Any]()
    client.on_message = lambda _client, _data, message: inbox.append(message)

    def connected(
        _client: Client, _data: object, _flags: object, reason: ReasonCode, _properties: object
    ) -> None:
        answers["login"] = reason
        if not reason.is_failure:
            client.subscribe([(topic, 1) for topic in topics])

    client.on_connect = connected
    client.on_subscribe = lambda _client, _data, _id, reasons, _properties: answers.update(topics=reasons)
    try:
        client.connect(link.host, link.broker_port, keepalive=_ANSWER_S)
        deadline_s = time.monotonic() + _ANSWER_S
        while not stop.is_set():
            failed = client.loop(_WAIT_S)
            if "login" in answers and answers["login"].is_failure:
                remedy = f"Check `username` and {link.password_variable}."
                raise ToolwearError(f"{broker} refuses the login ({answers['login']}). {remedy}")
            if any(reason.is_failure for reason in answers.get("topics", ())):
                raise ToolwearError(f"{broker} refuses access to {', '.join(topics)}. Check its access list.")
            if failed or ("topics" not in answers and time.monotonic() > deadline_s):
                raise ConnectionError("the connection was lost")
            if inbox or "topics" in answers:
                yield from inbox if inbox else (None,)
                inbox.clear()
    except (OSError, UnicodeError) as error:
        if problem := certificate_problem(error):
            raise ToolwearError(f"{broker} {problem}") from error
        remedy = f"Check `host`, `port`, the firewall and `tls` (now {str(link.is_encrypted).lower()})."
        raise ToolwearError(f"{broker} cannot be reached: {error}. {remedy}") from error
    finally:
        if client.socket():
            client.disconnect()


def _client(link: MqttLink) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
    if link.username:
        client.username_pw_set(link.username, link.password)
    if link.is_encrypted:
        context = client_context(link.ca_file)
        try:
            if link.certificate:
                context.load_cert_chain(link.certificate, link.private_key, password="")  # never prompts
        except OSError as error:
            remedy = "They must be PEM files, and the key must have no pass phrase."
            raise ToolwearError(f"Cannot use certificate or private_key: {error}. {remedy}") from error
        client.tls_set_context(context)
    return client
