"""What every long-running command does around its work: logs, signals, metrics and the watchdog."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toolwear.core.errors import UnavailableError
from toolwear_services.cli.logs import start_logging
from toolwear_services.cli.watchdog import serve_metrics, watchdog


@contextmanager
def service() -> Iterator[threading.Event]:
    """Gives an event that SIGTERM or Ctrl-C sets. A second signal ends the process at once."""
    start_logging()
    serve_metrics()
    stop = threading.Event()

    def ask_to_stop(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with watchdog():
            yield stop
    except UnavailableError:
        if not stop.is_set():
            raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
