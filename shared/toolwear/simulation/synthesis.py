"""Turning one revolution's forces and a noise spectrum into samples, in float32 and without a time loop."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Response = Callable[[NDArray[np.float64]], NDArray[Any]]
"""A gain, which may be complex, at each frequency in Hz."""

CONTROL_RATE_HZ = 1000
_TABLE_STEPS = 8192
_SPECTRUM_POINTS = 1024
_SHORTEST_SPECTRUM = 2**19


def resonance(frequencies_hz: NDArray[np.float64], mode_hz: float, damping: float) -> NDArray[Any]:
    """A mode's displacement for a force, over its static one."""
    ratio = frequencies_hz / mode_hz
    return 1 / (1 - ratio**2 + 2j * damping * ratio)


def band(frequencies_hz: NDArray[np.float64], centre_hz: float, octaves: float) -> NDArray[np.float64]:
    """A bell over log frequency, 1 at its centre."""
    bell: NDArray[np.float64] = np.exp(-0.5 * (np.log2((frequencies_hz + 1) / centre_hz) / octaves) ** 2)
    return bell


class Synthesiser:
    """Samples at one rate over one span. Spans that follow each other keep the spindle's phase."""

    def __init__(
        self, rng: np.random.Generator, rate_hz: float, start_s: float, count: int, spindle_hz: float
    ) -> None:
        self.rng, self.rate_hz, self.count = rng, rate_hz, count
        self._start_s, self._spindle_hz = start_s, spindle_hz

    @cached_property
    def _angle_steps(self) -> NDArray[np.intp]:
        steps = np.arange(self.count, dtype=np.float64)
        steps *= self._spindle_hz / self.rate_hz * _TABLE_STEPS
        steps += self._start_s * self._spindle_hz % 1 * _TABLE_STEPS
        return steps.astype(np.intp) & (_TABLE_STEPS - 1)

    def periodic(self, revolution: NDArray[Any], response: Response) -> Samples:
        """The steady response to a load that repeats each revolution, without aliasing."""
        harmonics = np.fft.rfft(revolution, norm="forward")
        frequencies_hz = np.arange(len(harmonics), dtype=np.float64) * self._spindle_hz
        harmonics = harmonics * response(frequencies_hz) * (frequencies_hz < 0.45 * self.rate_hz)
        table = np.fft.irfft(harmonics, _TABLE_STEPS, norm="forward").astype(np.float32)
        return table.take(self._angle_steps)

    def envelope(self, revolution: NDArray[Any]) -> Samples:
        table = np.repeat(revolution.astype(np.float32), _TABLE_STEPS // len(revolution))
        return table.take(self._angle_steps)

    def noise(self, response: Response) -> Samples:
        """Gaussian noise. A response of 1 gives an RMS of 1 for each 10 kHz of bandwidth."""
        length = max(1 << (self.count - 1).bit_length(), 2 * _SPECTRUM_POINTS)
        frequencies_hz = (np.arange(_SPECTRUM_POINTS) + 0.5) * self.rate_hz / 2 / _SPECTRUM_POINTS
        gains = np.abs(response(frequencies_hz)) * np.sqrt(self.rate_hz / 40_000)
        noise = _white_spectrum(max(length, _SHORTEST_SPECTRUM))
        first = self.rng.integers(len(noise) - length // 2)
        white = noise[first : first + length // 2].reshape(_SPECTRUM_POINTS, -1)
        spectrum = (white * gains.astype(np.float32)[:, None]).ravel()
        return np.fft.irfft(spectrum, length, norm="ortho")[: self.count].astype(np.float32, copy=False)

    def sensor_noise(self, rms: float) -> Samples:
        """A converter's own noise."""
        return (self.rng.random(self.count, dtype=np.float32) - np.float32(0.5)) * np.float32(3.46 * rms)

    def slow(self, control: NDArray[Any]) -> Samples:
        """Values at CONTROL_RATE_HZ, each held until the next."""
        firsts = np.ceil(np.arange(len(control) + 1) * (self.rate_hz / CONTROL_RATE_HZ)).astype(np.intp)
        return np.repeat(control.astype(np.float32), np.diff(firsts))[: self.count]


@cache
def _white_spectrum(length: int) -> NDArray[np.complex64]:
    """Drawn once: drawing Gaussians costs more than the transform, and any slice is fresh noise."""
    return np.random.default_rng(length).standard_normal(2 * length, dtype=np.float32).view(np.complex64)
