"""An 8-bit copy of a sound network, a quarter of its size."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from toolwear.models.condition_ranges import ConditionRanges
from toolwear.models.sound import SoundGraph
from toolwear.models.sound_inputs import Clip, Inputs

LEAST_AGREEMENT = 0.995
LEAST_WINDOWS = 200  # held out: fewer cannot show one disagreement in 200
_RANGE_CLIPS, _CORRECTION_CLIPS = 64, 200


class _CalibrationInputs(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterator[Inputs]) -> None:
        self._feeds = feeds

    def get_next(self) -> Inputs | None:
        return next(self._feeds, None)


def quantised(graph: bytes, ranges: ConditionRanges, clips: Sequence[Clip]) -> bytes:
    """Its scales are fixed on these training clips, so that no inference depends on another."""
    exact = SoundGraph(graph, ranges)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        # The quantiser logs advice to preprocess the graph, which gains nothing here.
        logging.disable(logging.WARNING)
        try:
            quantize_static(
                source,
                target,
                _CalibrationInputs(map(exact.feed, _sample(clips, _RANGE_CLIPS))),
                quant_format=QuantFormat.QDQ,
                activation_type=QuantType.QUInt8,
                per_channel=True,
                # The last layer is tiny, and 8-bit logits would be most of the error.
                nodes_to_exclude=[onnx.load_from_string(graph).graph.node[-1].name],
                reduce_range=True,  # else sums saturate on processors without VNNI, and only there
            )
        finally:
            logging.disable(logging.NOTSET)
        return _corrected(target.read_bytes(), exact, ranges, _sample(clips, _CORRECTION_CLIPS))


def _corrected(small: bytes, exact: SoundGraph, ranges: ConditionRanges, clips: Sequence[Clip]) -> bytes:
    """Rounding shifts and scales the logits alike for every clip. The last layer is refitted to undo that."""
    found, wanted = SoundGraph(small, ranges).logits(clips), exact.logits(clips)
    fit = np.linalg.lstsq(np.column_stack([found, np.ones(len(found))]), wanted - found)[0]
    mixing, offsets = np.eye(found.shape[1]) + fit[:-1].T, fit[-1]
    model = onnx.load_from_string(small)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for name, added in zip(model.graph.node[-1].input[1:], (0, offsets), strict=True):  # weights, biases
        values = mixing @ numpy_helper.to_array(tensors[name]) + added
        tensors[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))
    corrected: bytes = model.SerializeToString()
    return corrected


def _sample(clips: Sequence[Clip], most: int) -> list[Clip]:
    """Drawn at random: a fixed stride could pick one class only."""
    return [clips[place] for place in np.random.default_rng(0).permutation(len(clips))[:most]]
