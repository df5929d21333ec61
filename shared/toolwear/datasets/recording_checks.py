"""The checks of a data set that need its recordings to be read."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.recordings import stream_row
from toolwear.features.health import fault_of
from toolwear.files.recordings.windows import windows_of_blocks
from toolwear.signals.channels import Channel

_SLACK_S = 0.1
_SLACK_SHARE = 0.05
_FAULTS = {"absurd": "blank or out of range"}


def on_lines(rows: Sequence[DatasetRow]) -> str:
    lines = ", ".join(str(row.line) for row in rows[:8])
    more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
    return f"on line{'s' * (len(rows) > 1)} {lines}{more} of cuts.csv"


class RecordingChecks:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._unreadable: list[str] = []
        self._problems: defaultdict[str, list[DatasetRow]] = defaultdict(list)
        self._by_content: defaultdict[bytes, list[DatasetRow]] = defaultdict(list)
        self._rates_hz: defaultdict[str, set[float]] = defaultdict(set)

    def add(self, row: DatasetRow) -> None:
        if not row.has_recording:
            return
        try:
            problems = dict.fromkeys(
                f"{channel.name} is {_FAULTS.get(fault, fault)}"
                for window in windows_of_blocks(self._checked_blocks(row))
                for channel in window.channels
                if (fault := fault_of(channel))
            )
        except ToolwearError as error:
            self._unreadable.append(f"cuts.csv, line {row.line}: {error}")
            return
        for problem in problems:
            self._problems[problem].append(row)

    def errors(self) -> list[str]:
        return self._unreadable + [
            f"The same samples are in several tools or groups {on_lines(rows)}, so they cannot be held out."
            for rows in self._by_content.values()
            if len({row.group for row in rows}) > 1
        ]

    def warnings(self) -> list[str]:
        return [
            *(f"{problem} {on_lines(rows)}." for problem, rows in self._problems.items()),
            *(
                f"The same samples are listed {on_lines(rows)}."
                for rows in self._by_content.values()
                if len(rows) > 1 and len({row.group for row in rows}) == 1
            ),
            *(
                f"{name} was sampled at different rates, from {min(rates):g} to {max(rates):g} Hz."
                for name, rates in self._rates_hz.items()
                if max(rates) > 1.01 * min(rates)
            ),
        ]

    def _checked_blocks(self, row: DatasetRow) -> Iterator[list[Channel]]:
        """Passes the blocks on, noting their content, rates and length."""
        content, counts, rates_hz = hashlib.sha256(), Counter[str](), {}
        for block in stream_row(self._dataset, row):
            for channel in block:
                content.update(channel.samples.data)
                counts[channel.name] += len(channel.samples)
                rates_hz[channel.name] = channel.rate_hz
            yield block
        self._by_content[content.digest()].append(row)
        longest_s = max(counts[name] / rate_hz for name, rate_hz in rates_hz.items())
        slack_s = max(_SLACK_S, _SLACK_SHARE * longest_s)
        for name, rate_hz in rates_hz.items():
            self._rates_hz[name].add(rate_hz)
            if (counts[name] + 1) / rate_hz < longest_s - slack_s:
                self._problems[f"{name} is shorter than other channels, or has a wrong rate_hz,"].append(row)
        if row.end_s is not None and (row.start_s or 0) + longest_s < row.end_s - slack_s:
            self._problems["end_s is past the end of the recording"].append(row)
