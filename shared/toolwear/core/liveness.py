"""How a service's loops show that they are not stuck. Waiting for a server that is down does not count."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_last_reports_s: dict[int, tuple[str, float]] = {}  # by thread


@contextmanager
def watched(name: str) -> Iterator[None]:
    """Inside, this thread must call `report_alive` every few seconds."""
    _last_reports_s[threading.get_ident()] = (name, time.monotonic())
    try:
        yield
    finally:
        del _last_reports_s[threading.get_ident()]


def report_alive() -> None:
    """Does nothing in a thread that is not watched."""
    if last := _last_reports_s.get(threading.get_ident()):
        _last_reports_s[threading.get_ident()] = (last[0], time.monotonic())


def longest_unreported() -> tuple[str, float]:
    """The loop that has gone longest without reporting, and for how many seconds."""
    now_s = time.monotonic()
    name, last_s = min(_last_reports_s.copy().values(), key=lambda last: last[1], default=("", now_s))
    return name, now_s - last_s
