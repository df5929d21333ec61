"""Keeping a source or controller connected, in a thread of its own."""

import queue
import time
from collections.abc import Callable, Iterator
from threading import Event, Thread
from typing import Generic, TypeVar

from toolwear.core.errors import ToolwearError
from toolwear_services.gateway import clocks

Item = TypeVar("Item")

CONNECTING = "connecting"
OK = "ok"
ENDED = "ended"
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0
_MOST_WAITING = 20_000


class InputThread(Generic[Item]):
    """Collects what `items` yields, and calls it again after any failure."""

    def __init__(self, label: str, items: Callable[[Event], Iterator[Item]], stop: Event) -> None:
        self.status = CONNECTING
        self.received_s = time.monotonic()
        self._items, self._stop = items, stop
        self._waiting: queue.Queue[tuple[float, Item | None]] = queue.Queue(_MOST_WAITING)
        # A daemon, since a driver may block for ever.
        self.thread = Thread(target=self._run, name=label, daemon=True)
        self.thread.start()

    def take(self) -> list[tuple[float, Item | None]]:
        """Each item with its time of arrival. The item is None where the connection was lost or ended."""
        return [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]

    def _run(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._stop.is_set():
            began_s = time.monotonic()
            try:
                for item in self._items(self._stop):
                    self.received_s = time.monotonic()
                    self._waiting.put((clocks.now_s(), item))
                    self.status = OK
            except Exception as error:  # whatever a driver raises
                self._waiting.put((clocks.now_s(), None))
                cause = str(error) if isinstance(error, ToolwearError) else f"{type(error).__name__}: {error}"
                self.status = cause.replace("\0", "")[:1000]
                lasted = time.monotonic() - began_s > _LONGEST_PAUSE_S
                pause_s = _FIRST_PAUSE_S if lasted else min(2 * pause_s, _LONGEST_PAUSE_S)
                self._stop.wait(pause_s)
            else:
                if not self._stop.is_set():
                    self._waiting.put((clocks.now_s(), None))
                    self.status = ENDED
                return
