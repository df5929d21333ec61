"""MM-DL: a 1-D CNN, a BiLSTM and a Transformer encoder over sub-frames, with a head for each label."""

import torch
from torch import Tensor, nn

from toolwear.features.records import SUB_FRAMES
from toolwear.models.sensor_inputs import STATISTICS
from toolwear.models.sensors import OUTPUT_COUNT
from toolwear.training.loop import LearningSchedule
from toolwear.training.sensor_recipe import SensorRecipe
from toolwear.training.sensors import SensorDesign


class MmDl(nn.Module):
    def __init__(self, channels: int, context: int, recipe: SensorRecipe) -> None:
        super().__init__()
        width, kernel, steps = recipe.width, recipe.kernel, SUB_FRAMES
        inputs = channels * len(STATISTICS)
        self.convolutions = nn.ModuleList()
        for _ in range(recipe.convolutions):
            self.convolutions.append(nn.Conv1d(inputs, width, kernel, stride=2, padding=kernel // 2))
            inputs, steps = width, (steps + 2 * (kernel // 2) - kernel) // 2 + 1
        if not recipe.convolutions:
            self.convolutions.append(nn.Conv1d(inputs, width, 1))  # each sub-frame on its own
        self.context = nn.Linear(context, width)
        self.lstm = None
        if recipe.lstm_units:
            self.lstm = nn.LSTM(width, recipe.lstm_units, batch_first=True, bidirectional=True)
            self.after_lstm = nn.Linear(2 * recipe.lstm_units, width)
        self.positions = nn.Parameter(0.02 * torch.randn(steps, width))
        layers = (
            nn.TransformerEncoderLayer(
                width, recipe.attention_heads, 2 * width, 0, batch_first=True, norm_first=True
            )
            for _ in range(recipe.attention_layers)
        )
        self.encoder = nn.Sequential(*layers)
        self.heads = nn.Sequential(nn.Dropout(recipe.dropout), nn.Linear(width, OUTPUT_COUNT))

    def forward(self, frames: Tensor, context: Tensor) -> Tensor:
        """`[windows, channels, sub-frames, statistics]` and `[windows, context]` to `[windows, outputs]`."""
        first, *later = self.convolutions
        sequence = torch.relu(
            first(frames.transpose(2, 3).flatten(1, 2)) + self.context(context).unsqueeze(2)
        )
        for convolution in later:
            sequence = torch.relu(convolution(sequence))
        sequence = sequence.transpose(1, 2)
        if self.lstm is not None:
            sequence = sequence + self.after_lstm(self.lstm(sequence)[0])
        outputs: Tensor = self.heads(self.encoder(sequence + self.positions).mean(dim=1))
        return outputs


def _schedule(recipe: SensorRecipe) -> LearningSchedule:
    return LearningSchedule(
        epochs=40,
        patience=10,
        learning_rate=recipe.learning_rate,
        weight_decay=0.05,
        anneal=True,
        unvalidated_share=0.4,
    )


DESIGN = SensorDesign(build=MmDl, schedule=_schedule)
