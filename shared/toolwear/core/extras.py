"""Naming the remedy where the `train` extra is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from toolwear.core.errors import ToolwearError

_TRAINING_PACKAGES = {"torch", "sklearn", "onnx", "onnxscript", "matplotlib"}


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _TRAINING_PACKAGES:
            raise
        remedy = "Install the train extra: pip install '.[train]' in the checkout."
        raise ToolwearError(f"This needs {package}. {remedy}") from error
