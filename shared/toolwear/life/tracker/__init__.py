"""Estimating a tool's flank wear from its cutting time, signals, inferences and measurements.

Three quantities are used throughout this package:

- *pace*: the share of a typical life that one minute of cutting uses up;
- *age*: cutting time weighted by pace, so in typical lives;
- *log wear*: `log(wear_um + offset_um)`, a scale on which errors are about equally large all through life.
"""

from toolwear.life.tracker.state import TrackerState
from toolwear.life.tracker.tracker import Tracker

__all__ = ["Tracker", "TrackerState"]
