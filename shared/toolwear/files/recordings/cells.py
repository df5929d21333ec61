"""The cells of a line of samples."""

import math
import re
from collections.abc import Sequence

from toolwear.core.numbers import BLANKS, possible_numbers
from toolwear.files.tables import dialect

PAIRED = ",,"
"""The comma is both separator and decimal mark, as DynoWare writes on a German Windows."""
_OVER_RANGE = re.compile(
    r"([+\u2212-]?) ?(?:∞|inf(?:inity)?|1[.,]#inf0*|o\.?l\.?|ovf?l?d?|[üu]e?berlauf"
    r"|over[ _-]?(?:range|load|flow)?|(?P<under>under[ _-]?(?:range|flow)?))",
    re.IGNORECASE,
)


def split_line(line: str, separator: str) -> list[str]:
    if separator == PAIRED:
        return re.sub(r"([^,]*),([^,]*)(,|$)", r"\1.\2;", line).removesuffix(";").split(";")
    return [cell.strip() for cell in dialect.split_cells(line, separator)]


def parse_sample(cell: str, decimal_mark: str) -> float | None:
    """NaN for a blank, infinite for a sample that was over the range, None for text."""
    if cell.casefold() in BLANKS:
        return math.nan
    if values := possible_numbers(cell):
        return values.get(decimal_mark, next(iter(values.values())))
    if over := _OVER_RANGE.fullmatch(cell):
        return -math.inf if over["under"] or over[1].strip("+") else math.inf
    return None


def filled_width(cells: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell), default=0)
