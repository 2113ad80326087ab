"""Turning a filter bank's inner layers to 8-bit integers, which about doubles its speed."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import as_input  # first, as it turns ONNX Runtime's telemetry off

from onnxruntime import quantization  # isort: skip


class _Samples:
    """What ONNX Runtime's calibration reads."""

    def __init__(self, pictures: Iterable[Image]) -> None:
        self._inputs = ({"pixels": as_input(picture[np.newaxis])} for picture in pictures)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._inputs, None)


def to_int8(graph: bytes, pictures: Iterable[Image]) -> bytes:
    """Return a graph whose layers' ranges are those that they take on these training pictures.

    The first convolution stays in floats because it is quicker so, and the output layers because
    offsets need finer steps than 256.
    """
    model = onnx.load_from_string(graph)
    nodes = list(model.graph.node)
    first = [node.op_type for node in nodes].index("Conv")
    rectified = {node.input[0] for node in nodes if node.op_type == "Relu"}
    outputs = [node for node in nodes if node.op_type == "Conv" and node.output[0] not in rectified]
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # it advises pre-processing, which export has done
        try:
            quantization.quantize_static(
                model,
                path := Path(folder) / "bank.onnx",
                _Samples(pictures),
                op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
                nodes_to_exclude=[node.name for node in nodes[: first + 1] + outputs],
                per_channel=True,
                reduce_range=True,  # full weights overflow on x86 processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()
