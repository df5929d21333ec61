"""What a user can choose about training."""

from dataclasses import dataclass, field
from typing import Literal

from toolwear.core.errors import ToolwearError
from toolwear.training.networks import model_names
from toolwear.training.sensor_recipe import SensorRecipe

MAX_SEED = 2**31

Split = Literal["tools", "paper"]


@dataclass(frozen=True, slots=True)
class TrainOptions:
    model: str | None = None  # one of `model_names()`. None: every default part that the data allows
    epochs: int | None = None  # None: the network's own
    seed: int = 0
    progress: bool = True
    split: Split = "tools"  # "paper": the sound paper's random split of clips, which overstates accuracy
    sensor_recipe: SensorRecipe = field(default_factory=SensorRecipe)

    def __post_init__(self) -> None:
        if self.model is not None and self.model not in (names := model_names()):
            raise ToolwearError(f"There is no model called {self.model!r}. Choose from {', '.join(names)}.")
        if self.epochs is not None and self.epochs < 1:
            raise ToolwearError("epochs must be at least 1.")
        if not 0 <= self.seed <= MAX_SEED:
            raise ToolwearError(f"The seed must be a whole number from 0 to {MAX_SEED:,}.")
