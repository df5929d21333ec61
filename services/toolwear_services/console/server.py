"""Serving the console until `stop` is set."""

import errno
import logging
import socket
import ssl
import threading
from contextlib import AbstractContextManager, nullcontext

import uvicorn

from toolwear.core import liveness
from toolwear.core.errors import ToolwearError
from toolwear.plant.file import Plant
from toolwear.store.database import Database
from toolwear_services.console.access.accounts import Accounts
from toolwear_services.console.addresses import is_loopback
from toolwear_services.console.app import create_app

_log = logging.getLogger(__name__)
_MOST_CONNECTIONS = 500


class Console(uvicorn.Server):
    """Listens from the moment it is made. With `any_port`, another one will do if the plant's is taken."""

    def __init__(
        self, plant: Plant, database: Database, stop: threading.Event, *, any_port: bool = False
    ) -> None:
        settings, self._stop = plant.console, stop
        family, place = _resolved(settings.host, settings.port)
        exposed = not is_loopback(place[0])
        if needs_login := exposed or settings.login:
            Accounts(database).ensure_first_user()
        config = uvicorn.Config(
            create_app(plant, database, needs_login=needs_login),
            ssl_certfile=settings.certificate,
            ssl_keyfile=settings.private_key,
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=5,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise ToolwearError(
                f"Cannot use the certificate {settings.certificate}: {error.strerror}. "
                "It and its private key must be readable PEM files."
            ) from error
        super().__init__(config)
        self._listener = _listen(family, place, any_port)
        host, port = self._listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.address = f"{'https' if config.ssl else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        if exposed and not config.ssl:
            _log.warning("The console has no certificate, so passwords can be read on the network.")

    def serve_until_stopped(self) -> None:
        with self._listener, liveness.watched("console"):
            self.run([self._listener])

    async def on_tick(self, counter: int) -> bool:
        liveness.report_alive()
        return await super().on_tick(counter) or self._stop.is_set()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # whoever made `stop` handles them


def _resolved(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        # IPv4 first, which is what most clients try for localhost.
        family, *_, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise ToolwearError(
            f"The console's host {host!r} is not an address of this computer: {error}"
        ) from error
    return family, (str(place[0]), port)


def _listen(family: socket.AddressFamily, place: tuple[str, int], any_port: bool) -> socket.socket:
    try:
        listener = socket.create_server(place, family=family)
    except OSError as error:
        if any_port and error.errno == errno.EADDRINUSE:
            _log.warning("Port %d is taken, so the console uses another port.", place[1])
            return _listen(family, (place[0], 0), any_port=False)
        raise ToolwearError(
            f"The console cannot listen on {place[0]}, port {place[1]}: {error.strerror}. "
            "Set another host or port under [console]."
        ) from error
    # Connections inherit this. Without it a small answer waits 40 ms for the client's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
