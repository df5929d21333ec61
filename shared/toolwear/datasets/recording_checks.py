"""What reading a data set's recordings shows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.datasets.recordings import stream_row
from toolwear.features.health import fault_of
from toolwear.files.recordings.excerpts import excerpts_of_blocks
from toolwear.signals.channels import Channel

_SLACK_S = 0.1
_SLACK_SHARE = 0.05
_FAULTS = {"absurd": "blank or absurd"}


def on_lines(cuts: Sequence[DatasetRow]) -> str:
    lines = ", ".join(str(cut.line) for cut in cuts[:8])
    more = f" and {len(cuts) - 8:,} more" if len(cuts) > 8 else ""
    return f"on line{'s' * (len(cuts) > 1)} {lines}{more} of cuts.csv"


class RecordingChecks:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._unreadable: list[str] = []
        self._oddities: defaultdict[str, list[DatasetRow]] = defaultdict(list)
        self._by_content: defaultdict[bytes, list[DatasetRow]] = defaultdict(list)
        self._rates_hz: defaultdict[str, set[float]] = defaultdict(set)

    def add(self, cut: DatasetRow) -> None:
        if not cut.has_recording:
            return
        try:
            oddities = dict.fromkeys(
                f"{channel.name} is {_FAULTS.get(fault, fault)}"
                for excerpt in excerpts_of_blocks(self._measured(cut))
                for channel in excerpt.channels
                if (fault := fault_of(channel))
            )
        except ToolwearError as error:
            self._unreadable.append(f"cuts.csv, line {cut.line}: {error}")
            return
        for oddity in oddities:
            self._oddities[oddity].append(cut)

    def errors(self) -> list[str]:
        return self._unreadable + [
            f"The same samples are in several tools or groups {on_lines(cuts)}, so they cannot be held out."
            for cuts in self._by_content.values()
            if len({cut.group for cut in cuts}) > 1
        ]

    def warnings(self) -> list[str]:
        return [
            *(f"{oddity} {on_lines(cuts)}." for oddity, cuts in self._oddities.items()),
            *(
                f"The same samples are listed {on_lines(cuts)}."
                for cuts in self._by_content.values()
                if len(cuts) > 1 and len({cut.group for cut in cuts}) == 1
            ),
            *(
                f"{name} was sampled at unlike rates, from {min(rates):g} to {max(rates):g} Hz."
                for name, rates in self._rates_hz.items()
                if max(rates) > 1.01 * min(rates)
            ),
        ]

    def _measured(self, cut: DatasetRow) -> Iterator[list[Channel]]:
        """Passes the blocks on, noting their content, rates and length."""
        content, counts, rates_hz = hashlib.sha256(), Counter[str](), {}
        for block in stream_row(self._dataset, cut):
            for channel in block:
                content.update(channel.samples.data)
                counts[channel.name] += len(channel.samples)
                rates_hz[channel.name] = channel.rate_hz
            yield block
        self._by_content[content.digest()].append(cut)
        longest_s = max(counts[name] / rate_hz for name, rate_hz in rates_hz.items())
        slack_s = max(_SLACK_S, _SLACK_SHARE * longest_s)
        for name, rate_hz in rates_hz.items():
            self._rates_hz[name].add(rate_hz)
            if (counts[name] + 1) / rate_hz < longest_s - slack_s:
                self._oddities[f"{name} is shorter than other channels, or has a wrong rate_hz,"].append(cut)
        if cut.end_s is not None and (cut.start_s or 0) + longest_s < cut.end_s - slack_s:
            self._oddities["end_s is past the end of the recording"].append(cut)
