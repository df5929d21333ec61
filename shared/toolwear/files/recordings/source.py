"""What the reader of each format provides."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Samples = NDArray[Any]
Blocks = Iterator[list[Samples]]


@dataclass(frozen=True, slots=True)
class Timing:
    """A whole file's rate, or one from times. It is not certain where those lack a unit, or are coarse."""

    rate_hz: float | None = None
    is_certain: bool = True
    why_none: str = "It states no sample rate"


@dataclass(frozen=True, slots=True)
class Column:
    """One series in a file. A sample times `scale` is in `unit`."""

    name: str
    rate_hz: float | None = None
    """Stated for this column itself. Where there is none, `timing` counts."""
    unit: str = ""
    scale: float = 1.0
    is_axis: bool = False
    """A time or a row number, not a signal."""
    timing: Timing = Timing()


@dataclass(frozen=True, slots=True)
class OpenRecording:
    """An open file."""

    columns: Sequence[Column]
    blocks: Callable[[Sequence[int]], Blocks]
    """Runs of samples of the columns at these positions, from 0. Runs may differ in length, or be empty."""
    seek: Callable[[int], int] | None = None
    """Skips at most this many samples of every column, and returns how many it skipped."""
    shares_rows: bool = False
    """A table, in which a slower channel has blanks."""
    has_paused: Callable[[], bool] = lambda: False
    """Whether the time column, as far as it has been read, departs from the rate of its first rows."""
