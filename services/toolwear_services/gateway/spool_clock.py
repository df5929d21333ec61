"""How far the times in a spool are from the sink's clock. Each run of the gateway has its own difference."""

import time
from pathlib import Path

import msgspec

from toolwear.core.clock import EARLIEST_NOW, LONGEST_LEAD
from toolwear.messages.records import ClockReport
from toolwear_services.gateway import clocks
from toolwear_services.gateway.state import load_state, save_state

_SAVED_WITHIN_S = 1.0
_UNTIL_SAVED_WITHIN_S = 10.0


class _Run(msgspec.Struct):
    """Times are on that run's gateway clock."""

    first_file: int
    boot: str
    origin_s: float
    until_s: float
    wall_ahead_s: float = 0.0  # of the computer's clock
    ahead_s: float | None = None  # of the sink's clock; None if it never reached the sink


class _Runs(msgspec.Struct):
    version: int = 1
    runs: list[_Run] = []


class SpoolClock:
    def __init__(self, folder: Path, files: range) -> None:
        """`files` holds the numbers of the spool's files that earlier runs left."""
        self._path, self._began_s = folder / "clocks.json", clocks.now_s()
        runs = [run for run in load_state(self._path, _Runs).runs if run.first_file < files.stop]
        ends = [*(run.first_file for run in runs[1:]), files.stop]
        self._run = _Run(files.stop, clocks.boot(), clocks.ORIGIN_S, self._began_s)
        self._runs = [*(run for run, end in zip(runs, ends, strict=False) if end > files.start), self._run]
        self.save()

    def save(self) -> None:
        self._run.until_s = clocks.now_s()
        self._run.wall_ahead_s = time.time() - self._run.until_s
        save_state(self._path, _Runs(runs=self._runs))

    def keep_saved(self) -> None:
        if clocks.now_s() - self._run.until_s > _UNTIL_SAVED_WITHIN_S:
            self.save()

    def report(self, file: int, sink_now_s: float) -> ClockReport:
        """For the messages of the file with that number."""
        ahead_s, wall_ahead_s = clocks.now_s() - sink_now_s, time.time() - sink_now_s
        if self._run.ahead_s is None or abs(ahead_s - self._run.ahead_s) > _SAVED_WITHIN_S:
            self._run.ahead_s = ahead_s
            self.save()
        run = next((run for run in reversed(self._runs) if run.first_file <= file), None)
        if run is None:  # 0.1.0 wrote it
            return ClockReport(None, wall_ahead_s, sink_now_s)
        if run is not self._run:
            ahead_s = self._earlier_ahead_s(run, ahead_s, wall_ahead_s)
        return ClockReport(ahead_s, wall_ahead_s, sink_now_s)

    def _earlier_ahead_s(self, run: _Run, own_ahead_s: float, wall_ahead_s: float) -> float:
        """The best evidence that lets the run end before this one began."""
        candidates_s = (
            run.ahead_s,
            own_ahead_s + run.origin_s - self._run.origin_s if clocks.is_this_boot(run.boot) else None,
            wall_ahead_s - run.wall_ahead_s,  # the computer's clock was as wrong as it is now
            -run.wall_ahead_s,  # or it was right
        )
        began_s = self._began_s - own_ahead_s
        earliest_s, latest_s = EARLIEST_NOW.timestamp(), began_s + LONGEST_LEAD.total_seconds()
        possible_s = (s for s in candidates_s if s is not None and earliest_s <= run.until_s - s <= latest_s)
        return next(possible_s, run.until_s - began_s)
