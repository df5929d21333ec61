"""The results of actions, kept so that a repeated request gets the same answer and changes nothing."""

import hashlib
import secrets
import threading
from collections.abc import Callable

import msgspec

from toolwear.core.alerts import Alert
from toolwear.core.register import RegisterEntry

_MOST_KEPT = 2000


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was done. An entry's id is what `undo` takes."""

    message: str
    entry: RegisterEntry | None = None
    alert: Alert | None = None


class Receipts:
    def __init__(self) -> None:
        self._kept: dict[str, Receipt] = {}
        self._lock = threading.Lock()

    def once(self, key: str | None, asked: object, act: Callable[[], Receipt]) -> tuple[str, Receipt]:
        """Acts, unless the same was asked under the same key before. Gives the receipt's number too."""
        number = hashlib.sha256(repr((key or secrets.token_hex(), asked)).encode()).hexdigest()[:24]
        with self._lock:
            if number not in self._kept:
                self._kept[number] = act()
                if len(self._kept) > _MOST_KEPT:
                    del self._kept[next(iter(self._kept))]
            return number, self._kept[number]

    def get(self, number: str) -> Receipt | None:
        return self._kept.get(number)
