"""A machine's sensors, and how one machine differs from the next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from toolwear.core.vocabulary import MODALITIES, ChannelKind, Modality, Stream, stream_of
from toolwear.simulation.wear import scatter


@dataclass(frozen=True, slots=True)
class Sensor:
    name: str
    modality: Modality
    rate_hz: float
    unit: str
    full_scale: float  # of its 16-bit converter
    kind: ChannelKind = "waveform"


STANDARD_SENSORS = (
    Sensor("microphone", "sound", 48_000, "full scale", 1),
    Sensor("force_x", "force", 5_000, "N", 8192),
    Sensor("force_y", "force", 5_000, "N", 8192),
    Sensor("vibration_x", "vibration", 10_000, "m/s2", 512),
    Sensor("vibration_y", "vibration", 10_000, "m/s2", 512),
    Sensor("acoustic_emission", "acoustic_emission", 20_000, "V", 16),
    Sensor("current", "current", 1_000, "A", 64, "level"),
    Sensor("temperature", "temperature", 100, "degC", 2048, "level"),
)


def sensors_of(stream: Stream, sensors: tuple[Sensor, ...] = STANDARD_SENSORS) -> tuple[Sensor, ...]:
    return tuple(sensor for sensor in sensors if stream_of(sensor.modality) == stream)


@dataclass(frozen=True, slots=True, eq=False)
class Rig:
    """One machine's structure, sensor mountings and place in the shop."""

    gains: dict[Modality, float]
    spindle_mode_hz: tuple[float, float]  # along x and y
    table_mode_hz: float  # with the dynamometer on it
    damping: float
    speed_error: float  # true spindle speed over commanded
    gear_teeth: int
    idle_current_a: float
    room_db: NDArray[np.float64]  # the enclosure's frequency response, at equal steps of log frequency
    shop_noise: float
    neighbour_hz: float  # the next machine's tooth passing
    life_factor: float  # a factor on the life of its tools


def draw_rig(rng: np.random.Generator) -> Rig:
    spindle_mode_hz = 750 * scatter(rng, 0.15)
    return Rig(
        gains={m: scatter(rng, 0.04 if m in ("force", "current") else 0.2) for m in MODALITIES},
        spindle_mode_hz=(spindle_mode_hz, spindle_mode_hz * scatter(rng, 0.08)),
        table_mode_hz=1900 * scatter(rng, 0.1),
        damping=0.04 * scatter(rng, 0.2),
        speed_error=scatter(rng, 0.002),
        gear_teeth=int(rng.integers(19, 42)),
        idle_current_a=2.0 * scatter(rng, 0.15),
        room_db=rng.normal(0, 2, 24),
        shop_noise=scatter(rng, 0.5),
        neighbour_hz=rng.uniform(70, 380),
        life_factor=scatter(rng, 0.06),
    )
