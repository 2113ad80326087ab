"""hdtcore: arrays in, typed results out.

    parser = hdtcore.load("plates")
    for plate in parser.parse(image):
        print(plate.text, plate.confidence, plate.box)

Importing the package loads neither numba nor ONNX Runtime; `load` does.
"""

from hdtcore.errors import DataError, HdtError, ModelError, ParameterError
from hdtcore.faces.measures import cut_face
from hdtcore.images import read_image
from hdtcore.parsers import Hints, Parser, load
from hdtcore.results import Crossing, Face, Object, Part, Plate, Presence, Reading, Region, Vehicle
from hdtcore.tracking.stream import Stream, Update
from hdtcore.tracking.zones import Layout, Line, Zone

__all__ = [
    "Crossing",
    "DataError",
    "Face",
    "HdtError",
    "Hints",
    "Layout",
    "Line",
    "ModelError",
    "Object",
    "ParameterError",
    "Parser",
    "Part",
    "Plate",
    "Presence",
    "Reading",
    "Region",
    "Stream",
    "Update",
    "Vehicle",
    "Zone",
    "cut_face",
    "load",
    "read_image",
]
