"""Shows from outside whether a service works, and ends one that is stuck so that it is started again."""

import faulthandler
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prometheus_client import Gauge, start_http_server

from toolwear.core import liveness
from toolwear.core.errors import ToolwearError

_log = logging.getLogger(__name__)
_CHECK_EVERY_S = 1.0
_stalled = Gauge("toolwear_silence_seconds", "How long the service's slowest loop has made no progress.")
_stalled.set_function(lambda: liveness.longest_unreported()[1])


def serve_metrics() -> None:
    """Opens a port only where TOOLWEAR_METRICS_ADDRESS asks for one. A port alone means loopback."""
    if address := os.environ.get("TOOLWEAR_METRICS_ADDRESS"):
        host, _, port = address.rpartition(":")
        try:
            start_http_server(int(port), host.strip("[]") or "127.0.0.1")
        except (ValueError, OverflowError, OSError) as error:
            raise ToolwearError(
                f"Cannot serve metrics at TOOLWEAR_METRICS_ADDRESS {address!r}: {error}"
            ) from error


@contextmanager
def watchdog() -> Iterator[None]:
    try:
        stuck_after_s = float(os.environ.get("TOOLWEAR_STUCK_AFTER_S", 600))
    except ValueError as error:
        raise ToolwearError("TOOLWEAR_STUCK_AFTER_S must be a number of seconds.") from error
    ended = threading.Event()
    threading.Thread(target=_watch, args=(stuck_after_s, ended), name="watchdog", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _watch(stuck_after_s: float, ended: threading.Event) -> None:
    liveness_file = os.environ.get("TOOLWEAR_PULSE_FILE")
    # Counted in checks, not by the clock: a process that was suspended gets time to show that it works.
    failed_checks = 0
    while not ended.wait(_CHECK_EVERY_S):
        name, stalled_s = liveness.longest_unreported()
        failed_checks = failed_checks + 1 if stalled_s > stuck_after_s / 2 else 0
        if liveness_file and not failed_checks:
            with suppress(OSError):  # a full disk shows as an old liveness file
                Path(liveness_file).touch()
        if failed_checks * _CHECK_EVERY_S > stuck_after_s / 2:
            _log.critical("The %s has been stuck for %.0f s. Exiting for a restart.", name, stalled_s)
            faulthandler.dump_traceback()
            os._exit(1)
