"""Limits how fast passwords can be tried."""

import threading
import time
from collections import deque
from collections.abc import Callable

WINDOW_S = 15 * 60
# The first limit is for one name from one address, so that an attacker cannot lock that user out.
TRIES_FOR_BOTH, TRIES_FOR_AN_ADDRESS, TRIES_FOR_A_NAME = 5, 50, 100
_MOST_REMEMBERED = 10_000


class Throttle:
    def __init__(self, clock_s: Callable[[], float] = time.monotonic) -> None:
        self._clock_s = clock_s
        self._tries: deque[tuple[float, str, str]] = deque(maxlen=_MOST_REMEMBERED)
        self._lock = threading.Lock()

    def wait_s(self, name: str, address: str) -> float:
        """0 allows a try. It counts as failed until `reset`, so that parallel tries gain nothing."""
        now_s = self._clock_s()
        with self._lock:
            while self._tries and self._tries[0][0] <= now_s - WINDOW_S:
                self._tries.popleft()
            for limit, times_s in (
                (TRIES_FOR_BOTH, [t for t, n, a in self._tries if (n, a) == (name, address)]),
                (TRIES_FOR_AN_ADDRESS, [t for t, _, a in self._tries if a == address]),
                (TRIES_FOR_A_NAME, [t for t, n, _ in self._tries if n == name]),
            ):
                if len(times_s) >= limit:
                    return times_s[-limit] + WINDOW_S - now_s
            self._tries.append((now_s, name, address))
            return 0.0

    def reset(self, name: str, address: str) -> None:
        with self._lock:
            kept = (each for each in self._tries if each[1:] != (name, address))
            self._tries = deque(kept, maxlen=_MOST_REMEMBERED)
