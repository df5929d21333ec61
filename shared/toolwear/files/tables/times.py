"""Dates and times as people and spreadsheets spell them. Raises ValueError with the reason."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import cast

_REMEDY = "Write it like 2027-01-31 14:30"
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(?:\d{4}|\d{2})(?!\d)")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_DIFFERING_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


def day_orders_shown(cells: Iterable[str]) -> set[bool]:
    """True where some cell must have its day first, False where one must have its month first."""
    dates = [(int(m[1]), int(m[3])) for cell in cells if (m := _YEAR_LAST.search(cell))]
    return {first > 12 for first, second in dates if (first > 12) != (second > 12)}


def parse_time(cell: str, zone: tzinfo, day_orders: set[bool]) -> datetime:
    """In UTC. A time without an offset is in `zone`."""
    try:
        time = _as_written(cell, day_orders)
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone)
            if time.utcoffset() != time.replace(fold=1).utcoffset():
                raise ValueError("falls in a daylight-saving change. Add its UTC offset, such as +01:00")
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError(f"is not a date. {_REMEDY}") from None


def _as_written(cell: str, day_orders: set[bool]) -> datetime:
    from dateutil import parser

    if _SPREADSHEET_DAY.fullmatch(cell):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
    day_first = False
    if date := _YEAR_LAST.search(cell):
        if len(day_orders) == 1:
            (day_first,) = day_orders
        elif date[2] == ".":
            day_first = True
        elif int(date[1]) != int(date[3]) and max(int(date[1]), int(date[3])) <= 12:
            raise ValueError(f"could have its day or its month first. {_REMEDY}")
    # dateutil reads UTC+1 the POSIX way, as an hour behind.
    text = re.sub(r"(?:UTC|GMT) ?(?=[+-]\d)", "", cell)
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset_s)
            for default in _DIFFERING_DEFAULTS
        )
    except (ValueError, ArithmeticError):
        raise ValueError(f"is not a date, or gives its time zone as an abbreviation. {_REMEDY}") from None
    if one != other:
        raise ValueError(f"lacks its day, month or year. {_REMEDY}")
    return cast(datetime, one)


def _offset_s(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:
        raise ValueError(name)
    return offset_s
