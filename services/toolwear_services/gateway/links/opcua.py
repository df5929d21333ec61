"""Polling nodes of an OPC UA server. All are read in one request, so they belong to one moment."""

import asyncio
import hashlib
import logging
import re
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from threading import Event

from asyncua import ua
from asyncua.client.client import Client
from asyncua.crypto import security_policies, uacrypto
from asyncua.ua.uaerrors import UaError
from cryptography import x509

from toolwear.core.errors import ToolwearError
from toolwear.plant.links import OpcuaLink

# Its failures reach the caller as exceptions too, and its debug lines hold whole requests.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)

_SESSION_MS = 30_000  # a controller allows few sessions, so one that a power cut left must soon expire
_MAX_MESSAGE_BYTES = 4 * 2**20
_WAIT_S = 0.25
_MISNAMED = {"BadNodeIdUnknown", "BadNodeIdInvalid", "BadAttributeIdInvalid"}
_FORBIDDEN = {"BadUserAccessDenied", "BadNotReadable"}


class Poller:
    def __init__(self, link: OpcuaLink, nodes: Sequence[str], period_s: float) -> None:
        self._link, self._nodes, self._period_s = link, nodes, period_s
        self.clock_ahead_s: float | None = None

    def values(self, stop: Event) -> Iterator[list[object]]:
        """The nodes' values once in each period. None where a value's status is bad."""
        client = Client(self._link.url)
        with asyncio.Runner() as runner:
            try:
                runner.run(self._connect(client))
                nodes = [client.get_node(_node_id(node)) for node in self._nodes]
                [clock] = runner.run(client.read_values([client.get_node("i=2258")]))
                if isinstance(clock, datetime):
                    self.clock_ahead_s = clock.timestamp() - time.time()
                due_s = time.monotonic()
                while not stop.is_set():
                    if (early_s := due_s - time.monotonic()) > 0:
                        # The client renews its keys meanwhile.
                        runner.run(asyncio.sleep(min(early_s, _WAIT_S)))
                        continue
                    results = runner.run(client.read_attributes(nodes))
                    due_s = max(due_s + self._period_s, time.monotonic())
                    yield [_value(node, result) for node, result in zip(self._nodes, results, strict=True)]
            except (OSError, UaError) as error:
                raise ToolwearError(f"The OPC UA server at {self._link.url} {self._why(error)}") from error
            finally:
                runner.run(client.disconnect())

    async def _connect(self, client: Client) -> None:
        link = self._link
        client.name = client.description = "toolwear"
        client.session_timeout, client.max_messagesize = _SESSION_MS, _MAX_MESSAGE_BYTES
        if link.username:
            client.set_user(link.username)
            client.set_password(link.password)
        name = (link.security or "Basic256Sha256") if link.is_encrypted else "None"
        policy = getattr(security_policies, f"SecurityPolicy{name}")
        mode = ua.MessageSecurityMode.SignAndEncrypt if link.is_encrypted else ua.MessageSecurityMode.None_
        endpoints = await client.connect_and_get_server_endpoints()
        fitting = [
            each for each in endpoints if (each.SecurityPolicyUri, each.SecurityMode) == (policy.URI, mode)
        ]
        if not fitting:
            offers = {
                f"{each.SecurityPolicyUri.rpartition('#')[2]} ({each.SecurityMode.name})"
                for each in endpoints
            }
            raise ToolwearError(
                f"The OPC UA server at {link.url} does not offer {name} ({mode.name}), only "
                f"{', '.join(sorted(offers))}. Set `security`, `certificate` and `private_key`."
            )
        if link.is_encrypted and link.certificate and link.private_key:
            theirs = _trusted(link, fitting[0].ServerCertificate)
            try:
                own, key = _file(link.certificate), _file(link.private_key)
                loaded = await uacrypto.load_certificate(own.path_or_content, own.extension)
                # A server refuses a client whose URI differs from the one in its certificate.
                names = loaded.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
                client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
                await client.set_security(policy, own, key, server_certificate=theirs, mode=mode)
            except (OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
                raise ToolwearError(
                    f"Cannot use {link.certificate} with {link.private_key}: {error}. The certificate needs "
                    "a URI among its names, and the key must have no pass phrase. "
                    "docs/connecting/controllers.md has the command that makes them."
                ) from error
        await client.connect()

    def _why(self, error: Exception) -> str:
        name = type(error).__name__
        if re.search("UserAccess|IdentityToken", name):
            return f"refuses the login ({name}). Check `username` and {self._link.password_variable}."
        if re.search("Certificate|SecurityChecks", name):
            return (
                f"refuses the gateway's certificate ({name}). "
                "Trust it on the controller, and check both clocks."
            )
        return f"cannot be used: {str(error) or name}. Check `url`, the firewall, and that the server is on."


def _trusted(link: OpcuaLink, chain: bytes) -> bytes:
    """Controllers sign their own certificates, so only a fingerprint shows who gets the password."""
    certificate: bytes = uacrypto.der_from_x509(uacrypto.x509_from_der(chain))  # type: ignore[no-untyped-call]
    found = hashlib.sha256(certificate).hexdigest()
    if found != re.sub(r"[:\s]", "", link.server_fingerprint or "").lower():
        raise ToolwearError(
            f"The OPC UA server at {link.url} shows a certificate that is not trusted yet. Check that the "
            f'controller shows the same SHA-256 fingerprint, then set server_fingerprint = "{found}".'
        )
    return certificate


def _file(path: Path) -> uacrypto.CertProperties:
    return uacrypto.CertProperties(path.read_bytes(), "der" if path.suffix.lower() == ".der" else "pem")


def _node_id(node: str) -> ua.NodeId:
    try:
        return ua.NodeId.from_string(node)
    except UaError:
        raise ToolwearError(f'{node!r} is not a node id. Write it like "ns=2;s=Spindle.Load".') from None


def _value(node: str, result: ua.DataValue) -> object:
    status = result.StatusCode or ua.StatusCode()
    if status.name in _MISNAMED:
        raise ToolwearError(
            f"The OPC UA server has no variable {node}. Look its id up with an OPC UA browser."
        )
    if status.name in _FORBIDDEN:
        raise ToolwearError(f"This login may not read {node}. Give it read access on the controller.")
    value = None if status.is_bad() or result.Value is None else result.Value.Value
    if isinstance(value, list):
        if len(value) > 1:
            raise ToolwearError(f"{node} is an array. Name a node that holds one value.")
        value = next(iter(value), None)
    return value.Text if isinstance(value, ua.LocalizedText) else value
