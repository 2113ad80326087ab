"""Rewriting a narrow stem so that the same sums run faster."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hdtcore.arrays import Floats


def fold_stem(graph: bytes) -> bytes:
    """Fold each 2x2 block of a graph's first maps into channels.

    The graph must begin with a 4x4 and a 3x3 convolution, both of stride 2. ONNX Runtime works on
    16 channels at a time, so with 8 it would compute, and move through memory, as many blanks.
    Only the last row and column can differ, where the picture's size is not a multiple of 4.
    """
    model = onnx.load_from_string(graph)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    first, second = [node for node in model.graph.node if node.op_type == "Conv"][:2]
    filters, biases, mixers = (
        numpy_helper.to_array(tensors[name]) for name in (*first.input[1:], second.input[1])
    )

    def store(name: str, values: Floats) -> None:
        tensors[name].CopyFrom(numpy_helper.from_array(values, name))

    places = [(down, across) for down in (0, 1) for across in (0, 1)]
    whole = (0, 0), (0, 0)
    moved = [np.pad(filters, (*whole, (2 * y, 2 - 2 * y), (2 * x, 2 - 2 * x))) for y, x in places]
    store(first.input[1], np.concatenate(moved))
    store(first.input[2], np.tile(biases, len(places)))
    _reshape(first, size=6, stride=4, before=1, after=3)

    mixers = np.pad(mixers, (*whole, (1, 0), (1, 0)))  # now they cover two whole blocks each way
    store(second.input[1], np.concatenate([mixers[..., y::2, x::2] for y, x in places], 1))
    _reshape(second, size=2, stride=1, before=1, after=0)
    return bytes(model.SerializeToString())


def _reshape(node: onnx.NodeProto, *, size: int, stride: int, before: int, after: int) -> None:
    settings = {
        "kernel_shape": [size] * 2,
        "strides": [stride] * 2,
        "pads": [before, before, after, after],
    }
    del node.attribute[:]
    node.attribute.extend(helper.make_attribute(*setting) for setting in settings.items())
