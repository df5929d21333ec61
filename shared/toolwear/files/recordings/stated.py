"""The sample rates that a file states in words: `Sample rate: 1 MHz`, `dt =5 ms`, `Abtastrate [kHz];25,6`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from toolwear.core.numbers import possible_numbers
from toolwear.files.recordings.units import size_of

TOLERANCE = 0.01
"""The share by which two accounts of one rate may differ, besides their rounding."""
_RATE = (
    r"(?:sampl[a-z]*|scan|acquisition|abtast|mess|vzorkovac.)[ _-]?(?:rate|fre[qk][a-z]*)"
    r"|(?:fr[eé][qc]uen\w+|taux|ta[sx]a) d\w?[' \u2019]"
    r"(?:[eé]chantillonnage|campionamento|muestreo|amostragem)"
    r"|samples per second|częstotliwość próbkowania|サンプリング(?:周波数|レート)|[采取]样频?率"
)
_STEP = (
    r"(?:sampl[a-z]*|abtast)[ _-]?(?:intervall?|period[e]?)|time[ _]?(?:step|increment)|zeitschritt"
    r"|p[eé]riode d['\u2019][eé]chantillonnage|サンプリング(?:周期|間隔)|采样间隔"
)
# A short label must stand alone: `Feed rate` and `Cycle interval` are something else.
_ALONE = r"(?:^|(?<=[\t,;|]))[^\w\t,;|]{0,4}"
_LABEL = (
    rf"(?:(?<![a-z])(?:(?P<rate>{_RATE}|(?<!\w)fs(?= *[:=]))|{_STEP})"
    rf"|(?:{_ALONE})(?P<short>(?P<short_rate>rate|fs|sr)|dt|delta[ _]?[tx]|[tx]?interval|x?increment))"
)
_UNIT = r"1/s|[^\W\d_]+(?:/[a-z]+)?"
_NUMBER = r"\+?(?:\d+(?:[ '\u2019\u00a0\u202f]\d{3}(?!\d))*(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d{1,3})?"
_STATEMENT = re.compile(
    rf"{_LABEL}(?:[ _\[(,]+(?:in )?(?P<before>{_UNIT}))?(?P<gap>[^\w+-]*?)(?P<number>{_NUMBER})"
    rf"(?P<further>(?:[\t;|]+{_NUMBER})*)(?P<next_cell>[\t,;\"]+)?[ \[(]*(?P<after>{_UNIT})?",
    re.IGNORECASE,
)
_PREFIXES_HZ = {"k": 1e3, "K": 1e3, "M": 1e6}
_LONGEST_LINE = 20_000


@dataclass(frozen=True, slots=True)
class StatedRate:
    readings_hz: tuple[float, ...]
    """`25.600` can be read in two ways. The likelier comes first."""
    is_ambiguous: bool = False
    rounding: float = 0.0
    """The share by which a time step may be off, from its last digit."""


def rates_stated(line: str, separator: str = "", decimal_mark: str = ".") -> list[StatedRate]:
    """One for each number that the line gives as a rate or as a time step."""
    found = []
    for match in _STATEMENT.finditer(line[:_LONGEST_LINE]):
        numbers = [match["number"], *re.split(r"[\t;|]+", match["further"])]
        if separator == "," and "," in match["gap"] and not match["gap"].endswith('"'):
            numbers = match["number"].split(",")
        before, after = match["before"] or "", match["after"] or ""
        is_rate = bool(match["rate"] or match["short_rate"])
        hz = is_rate and (size_of(before, "rate") or size_of(after, "rate") or _PREFIXES_HZ.get(after))
        # Some instruments call the time step a rate: `Sampling rate: 1 ms`.
        step_s = None if hz else size_of(before, "time") or size_of(after, "time")
        has_other_unit = before or (match["short"] and after and not match["next_cell"])
        if hz or step_s or not has_other_unit:
            is_step = bool(step_s) or not is_rate
            found += [_rate(number, hz or step_s or 1, is_step, decimal_mark) for number in numbers]
    return [rate for rate in found if rate.readings_hz]


def combined(stated: Sequence[StatedRate]) -> StatedRate:
    """The most exact of several statements of one rate. Ambiguous where they disagree."""
    best = min(stated, key=lambda rate: (rate.is_ambiguous, rate.rounding))
    others = [
        rate.readings_hz[0]
        for rate in stated
        if all(abs(hz / best.readings_hz[0] - 1) > TOLERANCE + rate.rounding for hz in rate.readings_hz)
    ]
    return StatedRate((*best.readings_hz, *others), True, best.rounding) if others else best


def _rate(number: str, size: float, is_step: bool, decimal_mark: str) -> StatedRate:
    by_mark = {mark: value for mark, value in possible_numbers(number).items() if 1e-12 < value < 1e12}
    values = list(dict.fromkeys(by_mark[mark] for mark in (decimal_mark, ".", ",") if mark in by_mark))
    if is_step or size != 1:  # nobody groups thousands of kilohertz or of seconds
        values.sort()
    if not (is_step and values):
        is_ambiguous = size == 1 and len(values) > 1 and values[0] < values[1]
        return StatedRate(tuple(value * size for value in values), is_ambiguous)
    digits = Decimal(re.sub(r"[^\d.,eE+-]|[.,](?=.*[.,])", "", number).replace(",", "."))
    rounding = 10.0 ** int(digits.as_tuple().exponent) / 2 / values[0]
    return StatedRate(tuple(1 / (value * size) for value in values), rounding=rounding)
