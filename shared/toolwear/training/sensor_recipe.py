"""The settings of a sensor network that `--set` changes."""

from typing import Annotated

import msgspec

_Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]
_Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class SensorRecipe(msgspec.Struct, frozen=True):
    """A network uses the sizes that apply to it, and leaves out a stage of size 0."""

    width: _Width = 32  # of the convolutions and the encoder
    convolutions: Annotated[int, msgspec.Meta(ge=0, le=5)] = 2  # each halves the sequence
    kernel: Annotated[int, msgspec.Meta(ge=1, le=25)] = 3
    lstm_units: Annotated[int, msgspec.Meta(ge=0, le=1024)] = 16  # in each direction
    attention_layers: Annotated[int, msgspec.Meta(ge=0, le=8)] = 1
    attention_heads: _Width = 2
    dropout: _Share = 0.1
    modality_dropout: _Share = 0.15
    gain_jitter: _Share = 0.1  # of each sensor's gain in training: no two are mounted alike
    offset_jitter: _Share = 0.1  # of each statistic in training, in half-ranges
    conditions: bool = True  # whether the network is given the cutting conditions
    paths: bool = True  # whether linear paths are mixed into the heads
    folds: Annotated[int, msgspec.Meta(ge=2, le=10)] = 3  # one network for each; their outputs are averaged
    batch: _Width = 64
    learning_rate: Annotated[float, msgspec.Meta(gt=0, le=1)] = 4e-3

    def __post_init__(self) -> None:
        if self.attention_layers and self.width % self.attention_heads:
            raise ValueError("width must be a multiple of attention_heads")
