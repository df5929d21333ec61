"""What every long-running command does around its work: logs, signals, metrics and the watchdog."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toolwear.core.errors import UnavailableError
from toolwear_services.cli.logs import start_logging
from toolwear_services.cli.watchdog import serve_metrics, watchdog

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_HANDLED = 0  # no signal has this number


@contextmanager
def service() -> Iterator[threading.Event]:
    """Gives an event that SIGTERM or Ctrl-C sets. A second signal ends the process at once."""
    start_logging()
    serve_metrics()
    with _stop_on_signal() as stop, watchdog():
        try:
            yield stop
        except UnavailableError:
            if not stop.is_set():
                raise


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Another thread sets the event: the main one may hold its lock, or be waiting inside a C library."""
    stop, (receiver, sender) = threading.Event(), socket.socketpair()
    sender.setblocking(False)

    def handle(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        sender.send(bytes([_HANDLED]))  # on Windows, asyncio takes the wake-up socket for itself

    threading.Thread(target=_await_signals, args=(receiver, stop), name="signals", daemon=True).start()
    with sender:
        wakeup_before = signal.set_wakeup_fd(sender.fileno())
        before = {number: signal.signal(number, handle) for number in _STOP_SIGNALS}
        try:
            yield stop
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(wakeup_before)


def _await_signals(receiver: socket.socket, stop: threading.Event) -> None:
    signalled = False
    with receiver:
        while received := receiver.recv(1):
            if (number := received[0]) in _STOP_SIGNALS:
                if signalled:
                    os._exit(128 + number)
                signalled = True
            if signalled or number == _HANDLED:
                stop.set()
