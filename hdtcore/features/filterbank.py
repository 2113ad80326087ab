"""The learned dictionary: a convolutional filter bank, run by ONNX Runtime on one thread.

Nothing imports ONNX Runtime before this module does.
"""

import os

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.errors import ModelError

# The official wheels upload telemetry unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

CELL_ORIGIN = 0.5
"""Cell (0, 0) of a bank's maps is centred on this pixel coordinate, on both axes."""


class FilterBank:
    """Turns pictures into maps."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # A memory plan is kept for every input size, and changed regions come in all sizes.
        options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no narrower base
            raise ModelError(f"the filter bank does not load: {error}") from error

    def __call__(self, pictures: Image) -> Floats:
        """Return the float32 maps of (n, height, width) or (n, height, width, 3) uint8 pictures."""
        try:
            maps: Floats = self._session.run(None, {"pixels": as_input(pictures)})[0]
        except Exception as error:
            raise ModelError(f"the filter bank does not run: {error}") from error
        return maps


def as_input(pictures: Image) -> Floats:
    """Return grey or colour pictures as a graph takes them: (n, colours, height, width)."""
    planes = pictures[:, None] if pictures.ndim == 3 else pictures.transpose(0, 3, 1, 2)
    return planes.astype(np.float32, order="C")
