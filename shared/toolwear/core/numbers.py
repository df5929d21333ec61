"""Numbers as people and spreadsheets spell them."""

import re

BLANKS = frozenset({"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"})
PLAIN = re.compile(r"[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?")
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_SPACED = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def possible_numbers(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can explain it: `1,234` has two, `1,5` one."""
    text = _SPACED.sub("", cell).replace("\N{MINUS SIGN}", "-")
    return {
        mark: float(text.replace(group, "").replace(mark, "."))
        for mark, group in (".,", ",.")
        if _SPELLINGS[mark].fullmatch(text)
    }


def unambiguous(number: str) -> str:
    """1.234 becomes 1.2340, which nobody takes for 1234."""
    return f"{number}0" if AMBIGUOUS.fullmatch(number) else number
