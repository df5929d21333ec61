"""The library behind the toolwear services: from samples to a tool change schedule.

The six functions here are the interface for notebooks and scripts. Each is imported on first use, so
`import toolwear` takes no time. Whatever a user can mend is raised as `toolwear.ToolwearError`.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from toolwear.core.errors import ToolwearError

if TYPE_CHECKING:
    from toolwear.api.datasets import load_dataset
    from toolwear.api.evaluation import backtest, evaluate
    from toolwear.api.models import load_model, train
    from toolwear.api.plant import open_plant

__all__ = ["ToolwearError", "backtest", "evaluate", "load_dataset", "load_model", "open_plant", "train"]

_MODULES = {
    "load_dataset": "datasets",
    "train": "models",
    "load_model": "models",
    "evaluate": "evaluation",
    "backtest": "evaluation",
    "open_plant": "plant",
}

# ONNX Runtime reports its use over the network unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'toolwear' has no attribute {name!r}")
    return getattr(importlib.import_module(f"toolwear.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
