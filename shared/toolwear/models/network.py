"""A trained network as a bundle holds it, and what serving any of them needs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import Stream
from toolwear.features.records import Features

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


@dataclass(frozen=True, slots=True)
class Network:
    kind: str  # its name in `--model`. Only for the record: serving goes by the stream and the graph
    stream: Stream
    graph: bytes = field(repr=False)  # ONNX
    settings: bytes = field(repr=False)  # JSON: the stream's preprocessing and calibration


class Runner(Protocol):
    def infer(self, features: Sequence[Features]) -> list[Inference]:
        """One inference for each window, which depends on that window alone."""


def open_session(graph: bytes) -> "InferenceSession":
    """Runs on the calling thread: the networks are small, and more agents use more cores."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows ignores ORT_DISABLE_TELEMETRY
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower class
        raise ToolwearError(f"ONNX Runtime cannot load the model's network: {error}") from error


def input_names(session: "InferenceSession", offered: Collection[str]) -> list[str]:
    """The inputs that a graph takes, which must be among those that its stream offers."""
    names = [one.name for one in session.get_inputs()]
    if unknown := [name for name in names if name not in offered]:
        raise ToolwearError(
            f"The model's network needs the input {unknown[0]!r}, which this release cannot compute. "
            "Upgrade toolwear, or train the model again."
        )
    return names


def softmax(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Over the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    shares: NDArray[np.float64] = weights / weights.sum(axis=-1, keepdims=True)
    return shares
