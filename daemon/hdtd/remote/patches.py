"""A frame on the network: only the parts that its hints point to, as JPEG."""

import cv2
import numpy as np

from hdtcore.arrays import Image
from hdtcore.features.warping import crop
from hdtcore.geometry import Box, bounding_box, grow, merge_boxes
from hdtd import wire
from hdtd.remote.protocol import Parcel, Patch

# A parser's window shows the surroundings too, out to this share of the object's size.
_SURROUNDINGS = 0.75
_MOST_REGION_MARGIN = 128
_WHOLE_FROM_SHARE = 0.6


def cut(job: wire.Job, image: Image, quality: int) -> tuple[Patch, ...]:
    """Return what a worker needs of an image of one or three channels."""
    patches = []
    # The parsers that use colour compare an object with the whole of its ground.
    for box in _places(job) if image.shape[2] == 1 else [_whole(job)]:
        part, (left, top) = crop(image, box)
        if part.size:
            jpeg = cv2.imencode(".jpg", part, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            patches.append(Patch(left, top, jpeg.tobytes()))
    return tuple(patches)


def paste(parcel: Parcel) -> Image:
    """Return the frame, grey wherever no patch lies, or raise WireError."""
    job, channels = parcel.job, 3 if parcel.colour else 1
    if job.width * job.height * channels > wire.MOST_FRAME_BYTES:
        raise wire.WireError(f"a frame of {job.width}x{job.height} is over the limit")
    image = np.full((job.height, job.width, channels), 128, np.uint8)
    mode = cv2.IMREAD_COLOR if parcel.colour else cv2.IMREAD_GRAYSCALE
    for patch in parcel.patches:
        part = cv2.imdecode(np.frombuffer(patch.jpeg, np.uint8), mode) if patch.jpeg else None
        if part is None:
            raise wire.WireError("a patch is not a picture")
        place = image[patch.top :, patch.left :][: part.shape[0], : part.shape[1]]
        if place.shape[:2] != part.shape[:2]:
            raise wire.WireError("a patch lies outside its frame")
        place[:] = part.reshape(place.shape)
    return image


def _places(job: wire.Job) -> list[Box]:
    boxes = []
    for hints in job.hints.values():
        if hints.regions is None:
            return [_whole(job)]
        for region in hints.regions:
            margin = min(_SURROUNDINGS * max(region[2:]), _MOST_REGION_MARGIN)
            boxes.append(grow(region, margin, margin))
        for corners in hints.expected:
            box = bounding_box(np.array(corners))
            margin = _SURROUNDINGS * max(box[2:])
            boxes.append(grow(box, margin, margin))
    boxes = merge_boxes(boxes)
    share = sum(box[2] * box[3] for box in boxes) / (job.width * job.height)
    return [_whole(job)] if share > _WHOLE_FROM_SHARE else boxes


def _whole(job: wire.Job) -> Box:
    return 0, 0, job.width, job.height
