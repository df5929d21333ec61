"""The console's side of HTTPS. Somebody who types http:// is sent to https:// on the same port."""

import re
import ssl
from pathlib import Path
from typing import Any

from toolwear.core.errors import ToolwearError
from toolwear_services.console.addresses import own_address

_TLS_HANDSHAKE = b"\x16"
_ADVICE = "This console uses HTTPS. Begin its address with https://, because http:// hides no password.\n"


class _Connection(ssl.SSLObject):
    incoming: ssl.MemoryBIO
    outgoing: ssl.MemoryBIO
    _is_plain: bool | None = None

    def do_handshake(self) -> None:
        if self._is_plain is None and (first := self.incoming.read()):
            self._is_plain = not first.startswith(_TLS_HANDSHAKE)
            self.incoming.write(first)
            if self._is_plain:
                self.outgoing.write(_answer_to_plain(first))
        if self._is_plain:
            self.incoming.read()
            # asyncio then sends the answer, and waits for the client to hang up. An error would drop it.
            raise ssl.SSLWantReadError
        super().do_handshake()


class HttpsContext(ssl.SSLContext):
    sslobject_class = _Connection

    def wrap_bio(
        self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *more: Any, **options: Any
    ) -> ssl.SSLObject:
        connection = super().wrap_bio(incoming, outgoing, *more, **options)
        assert isinstance(connection, _Connection)
        connection.incoming, connection.outgoing = incoming, outgoing
        return connection

    def use(self, certificate: Path, private_key: Path | None = None) -> None:
        """For the connections that follow."""
        try:
            self.load_cert_chain(certificate, private_key, password="")  # never prompts
        except OSError as error:
            raise ToolwearError(
                f"Cannot use the certificate {certificate}: {error.strerror}. "
                "It and its private key must be readable PEM files, and the key must have no pass phrase."
            ) from error


def _answer_to_plain(request: bytes) -> bytes:
    """Only a GET is redirected: a program that posts in the clear must be corrected, not helped along."""
    text = request.decode("latin-1")
    path = re.match(r"GET (\S+) ", text)
    host = re.search(r"(?i)\r\nhost: *([a-z0-9_.:\[\]-]{1,260})\r\n", text)
    status = "400 Bad Request"
    if path and host:
        status = f"307 Temporary Redirect\r\nLocation: https://{host[1]}{own_address(path[1])}"
    headers = f"Content-Type: text/plain\r\nContent-Length: {len(_ADVICE)}\r\nConnection: close"
    return f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{_ADVICE}".encode()
