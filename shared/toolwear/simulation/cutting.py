"""Materials, cutters and operations, and what follows from them alone: tool life, chip form and heat."""

import math
from dataclasses import dataclass

import numpy as np

from toolwear.core.vocabulary import ChipForm, Conditions

SPINDLE_SPEEDS_RPM = (1200, 1800, 2400, 3600, 5400)


@dataclass(frozen=True, slots=True)
class Material:
    """The last four values hold for a cutter's usual cut at `speed_m_min`, with coolant."""

    name: str
    specific_force_n_mm2: float  # Kienzle's k_c1.1
    chip_exponent: float  # Kienzle's m_c
    taylor_exponent: float
    speed_m_min: float
    life_min: float
    localisation: float  # of shear, into bands
    brittleness: float
    heating_k: float


@dataclass(frozen=True, slots=True)
class Cutter:
    name: str
    diameter_mm: float
    teeth: int
    helix_deg: float
    feed_mm_tooth: float  # usual
    depth_mm: float  # usual


MATERIALS = (
    Material("steel", 1700, 0.25, 0.36, 160, 90, 0.72, 0.55, 150),
    Material("stainless", 2000, 0.21, 0.34, 115, 75, 1.10, 0.40, 190),
    Material("cast iron", 1100, 0.28, 0.38, 175, 115, 0.70, 1.30, 110),
    Material("titanium", 1450, 0.23, 0.32, 62, 60, 1.65, 0.35, 240),
)
CUTTERS = (
    Cutter("End mill 10", 10, 3, 38, 0.045, 4.0),
    Cutter("End mill 12", 12, 4, 35, 0.055, 5.0),
    Cutter("End mill 16", 16, 4, 30, 0.075, 6.0),
    Cutter("Shoulder mill 20", 20, 3, 12, 0.10, 3.5),
    Cutter("Shoulder mill 25", 25, 4, 12, 0.12, 3.5),
    Cutter("Face mill 40", 40, 5, 8, 0.15, 2.0),
)

# Shares of the usual speed and feed, and the width of cut as a share of the diameter.
OPERATION_STYLES = {"rough": (0.9, 1.3, 0.7), "semi-finish": (1.0, 0.9, 0.35), "finish": (1.15, 0.5, 0.12)}
_USUAL_IMMERSION = 0.4


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    cutter: Cutter
    material: Material
    spindle_rpm: float
    feed_mm_rev: float
    depth_mm: float
    immersion: float  # width of cut over diameter; no controller reports it
    wet: bool

    @property
    def speed_m_min(self) -> float:
        return math.pi * self.cutter.diameter_mm * self.spindle_rpm / 1000

    @property
    def feed_mm_tooth(self) -> float:
        return self.feed_mm_rev / self.cutter.teeth

    @property
    def life_min(self) -> float:
        """Of a median tool that cuts nothing else, by Taylor's extended law."""
        speed, feed, area = self._shares()
        life_min = self.material.life_min * math.pow(speed, -1 / self.material.taylor_exponent)
        return life_min * math.pow(feed, -0.6) * math.pow(area, -0.15) * (1.0 if self.wet else 0.7)

    def conditions(self, feed_share: float = 1.0) -> Conditions:
        return Conditions(
            spindle_rpm=self.spindle_rpm,
            feed_mm_rev=round(self.feed_mm_rev * feed_share, 4),
            depth_mm=self.depth_mm,
            teeth=self.cutter.teeth,
            diameter_mm=self.cutter.diameter_mm,
            material=self.material.name,
            coolant="wet" if self.wet else "dry",
        )

    def localisation(self, wear_um: float) -> float:
        """Speed, feed and a hot, blunt edge all drive shear into bands."""
        speed, feed, _ = self._shares()
        heat = (1 + wear_um / 1200) * (1.0 if self.wet else 1.12)
        return self.material.localisation * math.pow(speed, 0.4) * math.pow(feed, 0.3) * heat

    @property
    def fracture(self) -> float:
        """Above 1 the chip breaks off in pieces: brittle metal, a thick chip, a low speed."""
        speed, feed, _ = self._shares()
        return self.material.brittleness * math.pow(feed / speed, 0.3)

    def chip(self, wear_um: float) -> ChipForm:
        if self.fracture > 1:
            return "discontinuous"
        localisation = self.localisation(wear_um)
        return "continuous" if localisation < 0.95 else "segmented" if localisation < 1.45 else "serrated"

    def heating_k(self, wear_um: float) -> float:
        """The steady rise at a thermocouple near the cut."""
        speed, feed, area = self._shares()
        load = math.pow(speed, 0.45) * math.pow(feed, 0.25) * math.pow(area, 0.15)
        return self.material.heating_k * load * (1 + wear_um / 700) * (1.0 if self.wet else 1.7)

    def _shares(self) -> tuple[float, float, float]:
        """Speed, feed and the cut's cross-section, over the usual ones."""
        return (
            self.speed_m_min / self.material.speed_m_min,
            self.feed_mm_tooth / self.cutter.feed_mm_tooth,
            self.depth_mm * self.immersion / (self.cutter.depth_mm * _USUAL_IMMERSION),
        )


@dataclass(frozen=True, slots=True)
class Setup:
    """What a tool keeps through all its operations, which differ in speed, feed and width of cut."""

    cutter: Cutter
    material: Material
    depth_mm: float
    wet: bool


def draw_setup(rng: np.random.Generator, material: Material, wet: bool) -> Setup:
    """With a cutter that some spindle speed runs near the material's cutting speed."""
    slowest, fastest = 0.85 * SPINDLE_SPEEDS_RPM[0], 1.15 * SPINDLE_SPEEDS_RPM[-1]
    fitting = [cutter for cutter in CUTTERS if slowest <= _usual_rpm(cutter, material) <= fastest]
    cutter = fitting[rng.integers(len(fitting))]
    return Setup(cutter, material, round(cutter.depth_mm * rng.uniform(0.7, 1.3), 1), wet)


def draw_operations(rng: np.random.Generator, setup: Setup, count: int) -> tuple[Operation, ...]:
    """One to three operations as a programmer might write them, the heaviest first."""
    styles = list(OPERATION_STYLES)
    chosen = sorted(rng.choice(len(styles), count, replace=False))
    return tuple(_draw_operation(rng, setup, styles[index]) for index in chosen)


def _draw_operation(rng: np.random.Generator, setup: Setup, style: str) -> Operation:
    speed, feed, immersion = OPERATION_STYLES[style]
    cutter = setup.cutter
    wanted_rpm = speed * _usual_rpm(cutter, setup.material)
    feed_mm_rev = cutter.teeth * cutter.feed_mm_tooth * feed * float(rng.choice([0.85, 1.0, 1.15]))
    return Operation(
        name=style,
        cutter=cutter,
        material=setup.material,
        spindle_rpm=float(min(SPINDLE_SPEEDS_RPM, key=lambda rpm: abs(math.log(rpm / wanted_rpm)))),
        feed_mm_rev=round(feed_mm_rev, 2),
        depth_mm=setup.depth_mm,
        immersion=immersion * rng.uniform(0.8, 1.25),
        wet=setup.wet,
    )


def _usual_rpm(cutter: Cutter, material: Material) -> float:
    return 1000 * material.speed_m_min / (math.pi * cutter.diameter_mm)
