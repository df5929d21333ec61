"""The sound paper's CNN, with the paper's training settings."""

from torch import nn

from toolwear.core.vocabulary import WEAR_CLASSES
from toolwear.features.mfcc import COEFFICIENTS
from toolwear.models.sound_inputs import MFCC_FRAMES
from toolwear.training.loop import LearningSchedule
from toolwear.training.sound import SoundDesign


class PaperCnn(nn.Sequential):
    """From MFCCs of shape `[batch, 1, 13, 1000]`."""

    def __init__(self) -> None:
        blocks = [
            layer
            for inputs, filters in ((1, 32), (32, 64), (64, 128))
            for layer in (nn.Conv2d(inputs, filters, 3, padding=1), nn.ReLU(), nn.MaxPool2d((1, 2)))
        ]
        dense = nn.Linear(128 * COEFFICIENTS * (MFCC_FRAMES // 8), 128)
        super().__init__(
            *blocks, nn.Flatten(), dense, nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, len(WEAR_CLASSES))
        )


DESIGN = SoundDesign(
    inputs=("mfcc",),
    build=lambda _: PaperCnn(),
    schedule=LearningSchedule(epochs=30, patience=5, learning_rate=1e-4),
    batch_size=16,
    quantise=True,  # its float weights take 107 MB
)
