"""Refusing entries that cannot be right, with the remedy."""

import re
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Any

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.limits import MAX_NAME_LENGTH, MAX_NOTE_CHARACTERS
from toolwear.core.names import name_key
from toolwear.core.quantities import MAX_WEAR_UM
from toolwear.core.register import CONTROLLER, PLANT_FILE, RegisterEntry
from toolwear.core.validation import unconvertible
from toolwear.life.tool_state import BEGINNING
from toolwear.plant.tools import MAX_LIFE_MIN

_CLOCK_TOLERANCE = timedelta(minutes=5)
_FURTHEST_OVERRIDE = timedelta(days=366)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_NAMES = ("author", "machine", "pocket", "tool", "tool_type", "sister_group", "to_machine", "to_pocket")


def checked_entry(**fields: Any) -> RegisterEntry:
    fields = {name: value.strip() if isinstance(value, str) else value for name, value in fields.items()}
    try:
        entry = msgspec.convert(fields, RegisterEntry)
    except msgspec.ValidationError as error:
        raise unconvertible(error) from None
    for name, longest in (*((name, MAX_NAME_LENGTH) for name in _NAMES), ("note", MAX_NOTE_CHARACTERS)):
        text = getattr(entry, name) or ""
        if len(text) > longest or _CONTROL_CHARACTER.search(text):
            raise ToolwearError(
                f"The {name.replace('_', ' ')} must be plain text of at most {longest} characters."
            )
    if entry.time.tzinfo is None or (entry.until and entry.until.tzinfo is None):
        raise ToolwearError("Give the time with its zone, such as 2027-01-04T06:30+01:00.")
    if not BEGINNING < entry.time <= entry.recorded_at + _CLOCK_TOLERANCE:
        raise ToolwearError("That time is in the future or too long ago. Give the time at which it happened.")
    if entry.until and not BEGINNING < entry.until <= entry.recorded_at + _FURTHEST_OVERRIDE:
        raise ToolwearError("Give a time within the coming year.")
    if entry.wear_um is not None and not (entry.wear_um == 0 or 2 <= entry.wear_um <= MAX_WEAR_UM):
        raise ToolwearError(f"Give the wear in micrometres, from 2 to {MAX_WEAR_UM}: 0.25 mm is 250.")
    if entry.age_min is not None and not 0 <= entry.age_min <= MAX_LIFE_MIN:
        raise ToolwearError("Give the age in minutes of cutting, 0 for a new tool.")
    if entry.stock is not None and not 0 <= entry.stock <= 10**9:
        raise ToolwearError("Give the stock as a count of tools, 0 or more.")
    return msgspec.structs.replace(entry, time=min(entry.time, entry.recorded_at))


def checked_author(author: str) -> str:
    if author.strip() in ("", CONTROLLER, PLANT_FILE):
        raise ToolwearError(f"Entries need a person's name, which {author!r} is not.")
    return author.strip()


def known_name(typed: str, known: Collection[str], what: str, remedy: str = "") -> str:
    """The known name that `typed` is, whatever its letter case."""
    typed = typed if typed in known else typed.strip()
    alike = [typed] if typed in known else [name for name in known if name_key(name) == name_key(typed)]
    if len(alike) != 1:
        listed = ", ".join(sorted(known)[:20]) or "none"
        raise ToolwearError(
            f"There is no {what} {typed[:MAX_NAME_LENGTH]!r}. Known: {listed}. {remedy}".strip()
        )
    return alike[0]


def spelling_of(typed: str, known: Iterable[str]) -> str:
    """As a known name spells it, if it differs from one only in letter case or spacing. Else as typed."""
    typed = typed.strip()
    alike = sorted(name for name in known if name_key(name) == name_key(typed))
    return typed if typed in alike or not alike else alike[0]
