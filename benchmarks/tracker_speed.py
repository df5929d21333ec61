"""CPU time of the tracker's methods.

python -m benchmarks.tracker_speed
"""

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import msgspec

from toolwear.datasets.dataset import load_dataset
from toolwear.life.following import follow, labelled_segments, read_row
from toolwear.simulation.datasets import write_simulated
from toolwear.training.tracker import fit_tracker


def cpu_ms(work: Callable[[], object], times: int = 100) -> float:
    work()
    return 1000 * timeit.timeit(work, timer=time.process_time, number=times) / times


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_simulated(Path(scratch) / "tools", "sensors", 12, 0)
        dataset = load_dataset(Path(scratch) / "tools")
        segments = list(labelled_segments(read_row(dataset, row) for row in dataset.rows))
    tracker = fit_tracker(segments)
    assert tracker
    *_, state = follow(tracker, segments[:15])
    print(f"fitting on 12 tools: {cpu_ms(lambda: fit_tracker(segments), 1):.0f} ms")
    print(f"advance: {cpu_ms(lambda: tracker.advance(state, segments[15].segment)):.2f} ms")
    print(f"estimate: {cpu_ms(lambda: tracker.estimate(state)):.2f} ms")
    print(f"remaining life: {cpu_ms(lambda: tracker.remaining_min(state, 300)):.2f} ms")
    print(f"state with {len(state.baselines)} baselines: {len(msgspec.json.encode(state))} bytes")


if __name__ == "__main__":
    main()
