"""The region parser: a class for every pixel, and each class's share of the frame."""

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.fields.grids import likeliest
from hdtcore.fields.meanfield import mean_field
from hdtcore.parsers import Hints
from hdtcore.regions.features import SIZE, reduced, site_features
from hdtcore.regions.model import RegionModel
from hdtcore.results import Region


class RegionParser:
    """Labels whole frames. It works at one small size, so its time hardly depends on theirs."""

    kind = "regions"

    def __init__(self, model: RegionModel) -> None:
        self.model = model
        self.labels = model.labels
        """The classes' names, in the order of `segment`'s indices."""

    def parse(self, image: Image, hints: Hints | None = None) -> list[Region]:
        """Return the classes that a uint8 BGR or grey image shows, largest share first.

        Shares are of the whole frame, so hints change nothing.
        """
        labels = self._reduced_labels(image)
        shares = np.bincount(labels.ravel()) / labels.size
        order = np.argsort(-shares, kind="stable")
        return [Region(self.labels[i], float(shares[i])) for i in order if shares[i]]

    def parse_crop(self, image: Image) -> list[Region]:
        """Return the same as `parse`: a crop is a scene like any other."""
        return self.parse(image)

    def segment(self, image: Image) -> Image:
        """Return each pixel's index in `labels`, as uint8 (height, width)."""
        labels = self._reduced_labels(image)
        return cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""
        self.parse(np.zeros((1, 1), np.uint8))

    def _reduced_labels(self, image: Image) -> Image:
        unaries = self.model.unaries(site_features(reduced(image)))
        return pixel_labels(mean_field(self.model.field, unaries))


def pixel_labels(marginals: Floats) -> Image:
    """Return the likeliest class at each pixel of `SIZE`, with borders that fall between sites."""
    return likeliest(np.array([cv2.resize(plane, SIZE) for plane in marginals]))
