"""Waiting for a server to come back."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from toolwear.core import liveness
from toolwear.core.errors import UnavailableError

_log = logging.getLogger(__name__)
_LONGEST_PAUSE_S = 5.0
T = TypeVar("T")


def retry_until_available(action: Callable[[], T], stop: threading.Event) -> T:
    """Repeats `action` while it raises UnavailableError. Once `stop` is set, that error comes through."""
    pause_s = 0.2
    while True:
        try:
            return action()
        except UnavailableError as error:
            liveness.report_alive()
            _log.warning("%s Trying again.", error)
            if stop.wait(pause_s):
                raise
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
