"""The two sound classifiers. Both give logits in the order of WEAR_CLASSES."""

import torch
from torch import Tensor, nn

from toolwear.core.vocabulary import WEAR_CLASSES
from toolwear.features.mfcc import COEFFICIENTS
from toolwear.features.sound import LEVEL, PULSES, TONES
from toolwear.features.sound_rhythm import BANDS
from toolwear.models.sound_inputs import PAPER_FRAMES


class PaperCnn(nn.Sequential):
    """The sound paper's network, on MFCCs of shape `[batch, 1, 13, 1000]`."""

    def __init__(self) -> None:
        blocks = [
            layer
            for inputs, filters in ((1, 32), (32, 64), (64, 128))
            for layer in (nn.Conv2d(inputs, filters, 3, padding=1), nn.ReLU(), nn.MaxPool2d((1, 2)))
        ]
        dense = nn.Linear(128 * COEFFICIENTS * (PAPER_FRAMES // 8), 128)
        super().__init__(
            *blocks, nn.Flatten(), dense, nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, len(WEAR_CLASSES))
        )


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
        planes = torch.stack([shape, swing, slope, 3 * bands[:, :, TONES], 5 * bands[:, :, PULSES]], dim=2)
        spectra = self.spectrum(planes.flatten(0, 1)).unflatten(0, mask.shape)
        steps = self.step(spectra + self.conditions(conditions).unsqueeze(1))
        weights = (self.attention(steps) + (mask.unsqueeze(2) - 1) * 1e4).softmax(dim=1)
        logits: Tensor = self.head((steps * weights).sum(dim=1))
        return logits
