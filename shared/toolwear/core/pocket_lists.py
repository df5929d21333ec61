"""Several pockets in one text, as people write them: `41-45`, `T1..T4`, `1, 2` or `1 2 3`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from toolwear.core.errors import ToolwearError
from toolwear.core.register import plain_pocket

ANY_POCKET = "*"
_MOST_IN_RANGE = 10_000
_TO = r" ?(?:[-\u2013\u2014\u2026]|\.{2,3}|to) ?"
_RANGE = re.compile(rf"T?([0-9]{{1,9}}){_TO}T?([0-9]{{1,9}})", re.IGNORECASE)
_OPEN_RANGE = re.compile(rf"T?[0-9]+(?:{_TO}|\+)|{_TO}T?[0-9]+", re.IGNORECASE)
# `16 2` is one pocket with a suffix.
_SPACED = re.compile(r"[0-9]+(?: +[0-9]+){2,}|T[0-9]+(?: +T[0-9]+)+", re.IGNORECASE)


def split_list(text: str) -> list[str]:
    return [part.strip() for part in re.split("[,;]", text) if part.strip()]


@lru_cache(maxsize=1024)
def pockets_in(text: str) -> frozenset[str]:
    """Plainly spelt. The text itself is among them, as a controller may name a tool `10-20`."""
    pockets = {text}
    for part in _parts(text):
        pockets |= {part, *map(str, _range(part))}
    return frozenset(map(plain_pocket, pockets))


def check_pocket_lists(texts: Iterable[str]) -> None:
    """Refuses what looks like several pockets, and would stand for none."""
    for part in (part for text in texts for part in _parts(text)):
        ends = _RANGE.fullmatch(part)
        is_suffixed = ends and len(ends[2]) < len(ends[1]) and len(ends[2]) == 1  # such as 16-2
        is_bad_range = (ends and not is_suffixed and not _range(part)) or _OPEN_RANGE.fullmatch(part)
        if is_bad_range or (ANY_POCKET in part and part != ANY_POCKET):
            raise ToolwearError(
                f"{part!r} names no pockets. Write a range of up to {_MOST_IN_RANGE} from its first pocket "
                f"to its last, such as 41-45, or {ANY_POCKET} alone for every pocket."
            )


def _parts(text: str) -> list[str]:
    return [one for part in split_list(text) for one in (part.split() if _SPACED.fullmatch(part) else [part])]


def _range(part: str) -> range:
    ends = _RANGE.fullmatch(part)
    numbers = range(int(ends[1]), int(ends[2]) + 1) if ends else range(0)
    return numbers if len(numbers) <= _MOST_IN_RANGE else range(0)
