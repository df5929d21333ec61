"""A small CNN on band levels, trained on augmented clips so that it tolerates another room and its noise."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from toolwear.core.vocabulary import WEAR_CLASSES
from toolwear.features.sound import LEVEL, MODULATION, TONES
from toolwear.features.tooth_passing import BANDS
from toolwear.models.sound_inputs import MakeInputs
from toolwear.training.loop import Batch, LearningSchedule
from toolwear.training.sound import SoundDesign
from toolwear.training.sound_augmentation import augmented
from toolwear.training.sound_examples import SoundExamples

_LEAST_EPOCH_CLIPS = 768  # a smaller set is repeated, each time augmented differently


class CompactCnn(nn.Module):
    """Convolves each half second along frequency, then pools the half seconds that are not padding."""

    def __init__(self, conditions: int, width: int = 32) -> None:
        super().__init__()
        self.spectrum = nn.Sequential(
            nn.Conv1d(5, width, 5, stride=2, padding=2),
            nn.ReLU(),
            nn.Conv1d(width, width, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(width * BANDS // 4, 2 * width),
        )
        self.conditions = nn.Linear(conditions, 2 * width)
        self.step = nn.Sequential(nn.ReLU(), nn.Linear(2 * width, 2 * width), nn.ReLU())
        self.attention = nn.Linear(2 * width, 1)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * width, len(WEAR_CLASSES)))

    def forward(self, bands: Tensor, mask: Tensor, conditions: Tensor) -> Tensor:
        """From `[batch, step, plane, band]`, `[batch, step]` and `[batch, condition]`."""
        shares = (mask / mask.sum(dim=1, keepdim=True)).unsqueeze(2)
        level_db = bands[:, :, LEVEL]
        usual_db = (level_db * shares).sum(dim=1, keepdim=True)
        # Only differences of level go in, so no gain can change the result.
        shape = (level_db - usual_db.mean(dim=2, keepdim=True)) / 10
        swing = (level_db - usual_db) / 5
        slope = torch.cat([shape[:, :, :1] * 0, shape[:, :, 1:] - shape[:, :, :-1]], dim=2) * 3
        planes = torch.stack(
            [shape, swing, slope, 3 * bands[:, :, TONES], 5 * bands[:, :, MODULATION]], dim=2
        )
        spectra = self.spectrum(planes.flatten(0, 1)).unflatten(0, mask.shape)
        steps = self.step(spectra + self.conditions(conditions).unsqueeze(1))
        weights = (self.attention(steps) + (mask.unsqueeze(2) - 1) * 1e4).softmax(dim=1)
        logits: Tensor = self.head((steps * weights).sum(dim=1))
        return logits


def _epoch(
    examples: SoundExamples, inputs: MakeInputs, size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    count = len(examples.clips)
    order = rng.permutation(max(count, _LEAST_EPOCH_CLIPS)) % count
    for bands, mask, conditions, labels in examples.batches(inputs, size, order, soft=True):
        yield (*augmented(rng, bands, mask, conditions), labels)


DESIGN = SoundDesign(
    inputs=("bands", "mask", "conditions"),
    build=lambda example: CompactCnn(len(example["conditions"])),
    schedule=LearningSchedule(epochs=60, patience=60, learning_rate=5e-3, weight_decay=0.4, anneal=True),
    batch_size=32,
    epoch=_epoch,
    stop_early=False,  # a few validation tools often favour an early epoch that is worse on new tools
)
