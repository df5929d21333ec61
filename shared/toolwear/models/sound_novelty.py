"""Whether a sound is like those that a network was trained on. Its confidence does not show that."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from toolwear.features.sound import LEVEL
from toolwear.models.sound_inputs import Clip

_MOST_EXAMPLES = 400
_LEAST_SPREAD = np.array([[2.0], [0.05], [0.03]])  # by plane: dB, and the two shares
_QUANTILE, _MARGIN, _LEAST_THRESHOLD = 0.95, 1.1, 0.5


class KnownSounds(msgspec.Struct, frozen=True, dict=True):
    """Mean spectra from the training set. A sound is unfamiliar when none is within `threshold` of it."""

    spread: list[float]
    examples: list[list[float]]  # spectra, divided by `spread`
    threshold: float = msgspec.field(name="reach")

    @classmethod
    def of(cls, clips: Sequence[Clip], origins: Sequence[str]) -> "KnownSounds":
        """The threshold is how far a clip usually lies from those of other origins, such as other tools."""
        kept = np.random.default_rng(0).permutation(len(clips))[:_MOST_EXAMPLES]
        spectra = np.array([_mean_spectrum(clips[place]) for place in kept])
        spread = np.maximum(spectra.std(axis=0), _LEAST_SPREAD).ravel()
        examples = spectra.reshape(len(kept), -1) / spread
        sources = np.array(origins)[kept] if len({origins[place] for place in kept}) > 1 else kept
        distances = [
            _nearest_distance(one, examples[sources != source])
            for one, source in zip(examples, sources, strict=True)
        ]
        threshold = _MARGIN * np.quantile(distances, _QUANTILE) if len(kept) > 1 else 0
        return cls(spread.tolist(), examples.round(2).tolist(), max(float(threshold), _LEAST_THRESHOLD))

    def novelty(self, clip: Clip) -> float:
        """Above 1 is unfamiliar."""
        spread, examples = self._arrays
        return _nearest_distance((_mean_spectrum(clip).ravel() / spread), examples) / self.threshold

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return np.array(self.spread, np.float32), np.array(self.examples, np.float32)


def _mean_spectrum(clip: Clip) -> NDArray[np.float32]:
    """`[plane, band]`, whatever the gain and the length."""
    spectrum: NDArray[np.float32] = clip.bands.mean(axis=0, dtype=np.float32)
    spectrum[LEVEL] -= spectrum[LEVEL].mean()
    return spectrum


def _nearest_distance(spectrum: NDArray[Any], examples: NDArray[Any]) -> float:
    differences = examples - spectrum
    return float(np.sqrt(np.einsum("ij,ij->i", differences, differences).min(initial=np.inf) / len(spectrum)))
