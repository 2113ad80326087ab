"""From a parse to a mask: a shape from the examples, the picture's own colours, and GrabCut."""

import cmath
from dataclasses import replace

import cv2
import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.geometry import as_complex
from hdtcore.learning.logistic import sigmoid
from hdtcore.objects import plenty
from hdtcore.objects.colours import colour_odds, logit
from hdtcore.objects.model import ObjectModel
from hdtcore.objects.morphing import morph
from hdtcore.objects.windows import Place
from hdtcore.results import Object

DETAIL = 4
"""Pixels a cell at which a mask is cut."""

_ROUNDS, _BANDS = 3, 3
_SHAPE_WEIGHT, _COLOUR_WEIGHT, _COLOUR_BESIDE_A_NET = 0.7, 1.3, 0.4
_WHOLE_WINDOW_WEIGHT = 0.3
_BLUR_OF_MANY, _BLUR_OF_FEW = 0.7, 1.9  # cells; a few masks say less of where the edge is
_AGREEMENT_REACH, _AGREEMENT_WEIGHT = 6.0, 9.0
_GUIDE_BOX, _GUIDE_NOISE = (5, 5), 20.0
_SURE = 2.5  # log-odds beyond which GrabCut may not change a pixel


class Cutter:
    """Segments the objects of one model."""

    def __init__(self, model: ObjectModel) -> None:
        self._model = model
        self._masks = (model.masks / 255).astype(np.float32)
        self._shapes = model.shapes[: len(model.masks)]

    def __call__(self, image: Image, found: Object) -> Flags:
        """Return an object's mask in the BGR image where it was found."""
        place, window, odds = self.odds(image, found)
        return self.to_frame(place, grab_cut(window, odds), image.shape[:2])

    def odds(self, image: Image, found: Object) -> tuple[Place, Image, Floats]:
        """Return a window centred on the parse, its YCrCb pixels, and their log-odds of figure."""
        model, boundary = self._model, np.array(found.boundary)
        place = self._place(boundary, mirrored=found.mirrored)
        window = cv2.cvtColor(place.pixels(image, model.shape, DETAIL), cv2.COLOR_BGR2YCrCb)
        size, cells, guide = window.shape[1::-1], model.shape[::-1], _Guide(window)
        if model.bank is not None:
            doubled = cv2.cvtColor(place.pixels(image, model.shape, 2), cv2.COLOR_BGR2YCrCb)
            figure = model.dictionary(doubled, model.priors[0]).figure
            expected = _resized(figure, size, cv2.INTER_CUBIC)
            ratios, _ = colour_odds(window, sigmoid(expected))
            return place, window, guide.smooth(expected + _COLOUR_BESIDE_A_NET * ratios)
        shapes = morph(self._masks, self._shapes, place.to_window(boundary, model.shape), cells)
        chance = _resized(shapes.mean(0), size)
        blur = _BLUR_OF_MANY if len(shapes) >= plenty.TO_BLEND_MASKS else _BLUR_OF_FEW
        for _ in range(_ROUNDS):
            ratios = _banded_colour_odds(window, chance)
            prior = _blend(shapes, _resized(ratios, cells, cv2.INTER_AREA))
            prior = np.asarray(cv2.GaussianBlur(prior, (0, 0), blur))
            expected = _resized(logit(prior, doubt=0.015), size)
            odds = guide.smooth(_SHAPE_WEIGHT * expected + _COLOUR_WEIGHT * ratios)
            chance = sigmoid(odds)
        return place, window, odds

    def to_frame(self, place: Place, chance: Floats, shape: tuple[int, ...]) -> Flags:
        """Return the frame's mask for a window's chances of figure."""
        matrix = replace(place, zoom=place.zoom / DETAIL).matrix(chance.shape)
        levels = (255 * chance).astype(np.uint8)
        return np.asarray(cv2.warpAffine(levels, matrix, shape[1::-1]) > 127)

    def _place(self, boundary: Floats, *, mirrored: bool) -> Place:
        """Return the window in which these leaves are nearest to the examples' mean."""
        rows, columns = self._model.shape
        usual = as_complex(self._shapes.mean(0)) - complex(columns - 1, rows - 1) / 2
        usual = -usual.conj() if mirrored else usual
        seen, arms = as_complex(boundary), usual - usual.mean()
        turn = complex(np.vdot(arms, seen - seen.mean()) / np.vdot(arms, arms))
        centre = complex(seen.mean() - turn * usual.mean())
        return Place(centre.real, centre.imag, max(abs(turn), 0.01), cmath.phase(turn), mirrored)


def _resized(values: Floats, size: tuple[int, ...], method: int = cv2.INTER_LINEAR) -> Floats:
    return np.asarray(cv2.resize(values, size, interpolation=method))


def _banded_colour_odds(window: Image, chance: Floats) -> Floats:
    """Compare colours mostly within overlapping bands: sky is above, and dark legs below."""
    rows = len(chance)
    weights = np.full((rows, 1), _WHOLE_WINDOW_WEIGHT, np.float32)
    total = weights * colour_odds(window, chance)[0]
    for index in range(_BANDS):
        band = np.s_[rows * index // (_BANDS + 1) : rows * (index + 2) // (_BANDS + 1)]
        # A band with hardly any figure knows little of its colours.
        taper = np.bartlett(len(chance[band]) + 2)[1:-1, None] * min(1, 8 * chance[band].mean())
        total[band] += taper * colour_odds(window[band], chance[band])[0]
        weights[band] += taper
    return total / weights


def _blend(shapes: Floats, ratios: Floats) -> Floats:
    """Average the examples, each where it agrees with the colours: one's head, another's legs."""
    lean = np.tanh(ratios / 2)
    agreement = np.array(
        [cv2.GaussianBlur(shape * lean, (0, 0), _AGREEMENT_REACH) for shape in shapes]
    )
    weights = np.exp(_AGREEMENT_WEIGHT * (agreement - agreement.max(0)))
    return np.asarray((weights * shapes).sum(0) / weights.sum(0))


class _Guide:
    """A guided filter (He, Sun and Tang, 2010): it smooths, but not across the picture's edges."""

    def __init__(self, window: Image) -> None:
        self._grey = window[..., 0].astype(np.float32)
        self._mean = self._box(self._grey)
        self._spread = self._box(self._grey * self._grey) - self._mean**2 + _GUIDE_NOISE

    def smooth(self, values: Floats) -> Floats:
        mean = self._box(values)
        slope = (self._box(values * self._grey) - mean * self._mean) / self._spread
        return self._box(slope) * self._grey + self._box(mean - slope * self._mean)

    @staticmethod
    def _box(values: Floats) -> Floats:
        return np.asarray(cv2.blur(values, _GUIDE_BOX))


def grab_cut(window: Image, odds: Floats) -> Floats:
    """Return 1 on the figure, after GrabCut has settled the pixels whose log-odds leave doubt."""
    figure = odds > 0
    labels = np.where(np.abs(odds) < _SURE, figure + np.uint8(cv2.GC_PR_BGD), figure).astype(
        np.uint8
    )
    x, y, width, height = cv2.boundingRect((odds > -_SURE).view(np.uint8))
    crop = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    if 10 < np.count_nonzero(figure[crop]) < figure[crop].size - 10:
        # OpenCV's GrabCut takes no prior, so the log-odds stand in for one of its three colours.
        levels = cv2.convertScaleAbs(odds[crop].clip(-6, 6), alpha=20, beta=128)
        colours = np.dstack([window[crop][..., 0], window[crop][..., 1], levels])
        part = np.ascontiguousarray(labels[crop])
        cv2.setRNGSeed(0)
        cv2.grabCut(
            colours,
            part,
            (0, 0, 0, 0),
            np.zeros((1, 65)),
            np.zeros((1, 65)),
            1,
            cv2.GC_INIT_WITH_MASK,
        )
        labels[crop] = part
    return _main_body(labels & 1)


def _main_body(figure: Image) -> Floats:
    """Drop the specks that lie apart from the largest piece."""
    count, pieces = cv2.connectedComponents(cv2.dilate(figure, np.ones((5, 5), np.uint8)))
    areas = np.bincount(pieces[figure > 0], minlength=count)
    return np.asarray((areas >= max(1, 0.2 * areas.max()))[pieces.astype(int)] * figure, np.float32)
