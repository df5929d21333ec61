"""A finished recording's windows, as training makes them, each in the segment that counted its time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from toolwear.core.vocabulary import Context
from toolwear.files.recordings.windows import windows_of_blocks
from toolwear.signals.channels import Channel
from toolwear.signals.windows import RecordingWindow
from toolwear_services.gateway.cutting import TICKS_PER_S
from toolwear_services.gateway.history import TickRange
from toolwear_services.gateway.inputs import Block
from toolwear_services.gateway.windowing import holds_cutting, ticks_of


def cutting_windows(
    blocks: Iterable[Block],
    span_s: tuple[float, float],
    ticks: Sequence[TickRange | None],
    context_of: Callable[[TickRange], Context],
) -> Iterator[tuple[RecordingWindow, TickRange, float]]:
    """The windows in which the tool cut, each with ticks of its segment and its share of cutting.

    `ticks` count from the recording's start. Each tool and operation is split as a recording of its own.
    """
    edges_s = [span_s[0], *_changes_s(ticks, context_of), span_s[1]]
    for start_s, pieces in groupby(_pieces(blocks, edges_s), key=lambda piece: piece[0]):
        for window in windows_of_blocks(channels for _, channels in pieces):
            window = replace(window, start_s=start_s + window.start_s)
            own = ticks[ticks_of(window.start_s, window.start_s + window.duration_s)]
            cutting = [each for each in own if each and each.cutting]
            if cutting and holds_cutting(len(cutting), len(own)):
                [(segment, _)] = Counter(each.segment for each in cutting).most_common(1)
                # Sensors are trimmed to their steady cut, which training weighs by its length alone.
                share = len(cutting) / len(own) if window.stream == "sound" else 1.0
                yield window, next(each for each in cutting if each.segment == segment), share


def _changes_s(ticks: Sequence[TickRange | None], context_of: Callable[[TickRange], Context]) -> list[float]:
    """Halfway between two cuts, so that each keeps the idling that shows its entry or exit."""
    cutting = [(tick, context_of(each)) for tick, each in enumerate(ticks) if each and each.cutting]
    return [
        (last + 1 + first) // 2 / TICKS_PER_S
        for (last, old), (first, new) in pairwise(cutting)
        if (old.tool, old.program, old.operation) != (new.tool, new.program, new.operation)
    ]


def _pieces(blocks: Iterable[Block], edges_s: Sequence[float]) -> Iterator[tuple[float, list[Channel]]]:
    """The blocks, divided at the edges. Each piece comes with the edge that it follows."""
    for block in blocks:
        time_s, length_s = block.time_s or 0.0, max(each.duration_s for each in block.channels)
        for start_s, end_s in pairwise(edges_s):
            if start_s < time_s + length_s and end_s > time_s:
                first_s = max(start_s - time_s, 0.0)
                yield start_s, [each.between(first_s, end_s - time_s) for each in block.channels]
