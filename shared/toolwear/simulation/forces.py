"""The forces of down milling over one revolution: Kienzle's law on each chip, and rubbing on each flank."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toolwear.simulation.cutting import Operation
from toolwear.simulation.wear import SimulatedTool

_ANGLES = np.linspace(0, 2 * np.pi, 512, endpoint=False, dtype=np.float32)
_SLICES = 4  # along the axis, each lagging by the helix
_EDGE_RADIUS_UM = 35.0  # a new edge ploughs like a wear land this wide
_RUBBING_N_MM_UM = 0.26  # for each mm of edge and um of land, at 1700 N/mm2


@dataclass(frozen=True, slots=True, eq=False)
class Revolution:
    """Newtons, at equal steps of the spindle's angle."""

    x: NDArray[np.float32]
    y: NDArray[np.float32]
    shearing: NDArray[np.float32]  # tangential, from forming the chips
    rubbing: NDArray[np.float32]  # tangential, from the flanks


def revolution(
    operation: Operation, tool: SimulatedTool, wear_um: float, hardness: float = 1.0, broken: bool = False
) -> Revolution:
    """A broken tool has lost its worst flute, and the next one takes both chips."""
    cutter, material = operation.cutter, operation.material
    flutes = np.arange(cutter.teeth)
    feed_mm = operation.feed_mm_tooth + tool.runout_mm - np.roll(tool.runout_mm, 1)
    land_um = _EDGE_RADIUS_UM + wear_um * tool.flute_shares * tool.friction
    if broken:
        lost = int(tool.flute_shares.argmax())
        feed_mm[(lost + 1) % cutter.teeth] += feed_mm[lost]
        feed_mm[lost], land_um[lost] = 0, 4 * land_um[lost]

    slice_mm = operation.depth_mm / _SLICES
    lag = np.arange(_SLICES) * slice_mm * 2 * math.tan(math.radians(cutter.helix_deg)) / cutter.diameter_mm
    offsets = (2 * np.pi * flutes[:, None] / cutter.teeth + lag).astype(np.float32)
    angles = _ANGLES - offsets[:, :, None]  # [flute, slice, step]
    sine, cosine = np.sin(angles), np.cos(angles)
    engaged = (sine > 0) & (cosine < 2 * operation.immersion - 1)

    chip_mm = np.maximum(feed_mm, 0).astype(np.float32)[:, None, None] * np.abs(sine)
    strength = material.specific_force_n_mm2 * hardness * tool.bluntness * (0.95 if operation.wet else 1.0)
    shearing = engaged * np.float32(strength * slice_mm) * chip_mm ** np.float32(1 - material.chip_exponent)
    rubbing_n = _RUBBING_N_MM_UM * strength / 1700 * slice_mm * land_um
    rubbing = engaged * rubbing_n.astype(np.float32)[:, None, None]
    tangential, radial = shearing + rubbing, 0.35 * shearing + 1.8 * rubbing
    parts = (-tangential * cosine - radial * sine, tangential * sine - radial * cosine, shearing, rubbing)
    return Revolution(*(part.sum(axis=(0, 1), dtype=np.float32) for part in parts))
