"""The landmark head's search: exact max-sum on each view's tree, then the best view.

`trees` defines the score. Displacements only cost, so a view can score no more than its landmarks'
best cells do. That bound rules out most views and nearly all cells, and loses no optimum.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.faces.trees import FIRST_UNARY, POINT_UNIT, VIEW_UNIT, Trees

_NO_BONUS = np.zeros((0, 0, 0))


class Evidence(NamedTuple):
    """What the filters say of one crop.

    Attributes:
        maps: (3, landmarks, rows, columns) of scores, and of dx and dy in cells.
        views: A score for each view.
    """

    maps: Floats
    views: Floats

    def places(self) -> Floats:
        """Return the (landmarks, cells, 2) place that each cell gives each landmark."""
        places = self.maps[1:] + np.indices(self.maps.shape[2:])[::-1, None]
        return places.reshape(2, len(places[0]), -1).transpose(1, 2, 0)


@dataclass(frozen=True, slots=True)
class Placement:
    """A view, and for each landmark its cell, counted row by row, and its place there."""

    view: int
    cells: Integers
    places: Floats


class LandmarkSearch:
    """Searches with one set of weights, a row for each view."""

    def __init__(self, trees: Trees, weights: Floats) -> None:
        views, count = trees.parents.shape
        if weights.shape != (views, FIRST_UNARY + 3 * count) or weights[:, FIRST_UNARY:].min() < 0:
            raise ParameterError(
                f"expected {views} rows of {FIRST_UNARY + 3 * count} weights, with no unary or "
                f"displacement weight below 0, got {weights.shape}"
            )
        edges = weights[:, FIRST_UNARY + count :].reshape(views, count, 2) * trees.precisions
        self._shape = (3, count)
        self._model = (
            VIEW_UNIT * weights[:, :FIRST_UNARY],
            POINT_UNIT * weights[:, FIRST_UNARY : FIRST_UNARY + count],
            POINT_UNIT * edges,
            trees.means,
            trees.parents,
            trees.order,
        )

    def __call__(self, evidence: Evidence, bonus: Floats = _NO_BONUS) -> tuple[Placement, float]:
        """Return the best placement and its score.

        Args:
            evidence: The filters' maps.
            bonus: For learning, (views, landmarks, cells) added to the unary potentials.
        """
        maps, views = evidence
        if maps.ndim != 4 or maps.shape[:2] != self._shape or len(views) != len(self._model[0]):
            raise ParameterError(f"expected maps of shape {self._shape} by rows by columns")
        maps, views = (np.ascontiguousarray(array, np.float32) for array in evidence)
        score, view, cells, places = _best(maps, views, bonus, *self._model)
        if view < 0:
            raise ParameterError("expected finite maps, got NaN or infinity")
        return Placement(view, cells, places), score


def features(trees: Trees, evidence: Evidence, placement: Placement) -> Floats:
    """Return the joint features, a row for each view. All but the placement's own are 0."""
    view, places = placement.view, placement.places
    scores = evidence.maps[0].reshape(len(places), -1)
    unary = scores[np.arange(len(places)), placement.cells] - scores.max(1)
    strain = (places - places[trees.parents[view]] - trees.means[view]) ** 2
    joint = np.zeros_like(trees.default_weights)
    joint[view, :FIRST_UNARY] = VIEW_UNIT, VIEW_UNIT * evidence.views[view]
    joint[view, FIRST_UNARY:] = POINT_UNIT * np.append(unary, -strain * trees.precisions[view])
    return joint


def refine(evidence: Evidence, placement: Placement) -> Floats:
    """Return each landmark's expected place, in cells, given that it is in or beside its cell."""
    return _expectation(np.ascontiguousarray(evidence.maps, np.float32), placement.cells)


@njit(cache=True)
def _best(
    maps: Floats,
    view_scores: Floats,
    bonus: Floats,
    view_weights: Floats,
    unary_weights: Floats,
    edge_weights: Floats,
    means: Floats,
    parents: Integers,
    order: Integers,
) -> tuple[float, int, Integers, Floats]:
    count, columns = maps.shape[1], maps.shape[3]
    flat = maps.reshape(3, count, -1)
    size = flat.shape[2]
    constants = view_weights[:, 0] + view_weights[:, 1] * view_scores
    best, best_view = -math.inf, -1
    best_cells, best_places = np.zeros(count, np.int64), np.zeros((count, 2))
    unary, tops = np.empty((count, size)), np.empty(count)
    lengths, picks = np.empty(count, np.int64), np.empty(count, np.int64)
    cells, back = np.empty((count, size), np.int32), np.empty((count, size), np.int32)
    beliefs, places = np.empty((count, size)), np.empty((count, size, 2))
    for view in np.argsort(-constants):
        if not len(bonus) and constants[view] <= best:
            break
        bound = constants[view]
        for point in range(count):
            scores, own, weight = flat[0, point], unary[point], unary_weights[view, point]
            top = _greatest(scores)
            for cell in range(size):
                own[cell] = weight * (scores[cell] - scores[top])
            if len(bonus):
                own += bonus[view, point]
                top = _greatest(own)
            tops[point] = own[top]
            bound += own[top]
            places[point, 0, 0] = top % columns + flat[1, point, top]
            places[point, 0, 1] = top // columns + flat[2, point, top]
        if not bound > best:
            continue

        # Every landmark at its own best cell is one answer. A better one gives up less than it.
        slack = 0.0
        for point in range(count):
            above = places[parents[view, point], 0]
            slack += _strain(places[point, 0], above, means[view, point], edge_weights[view, point])
        slack = min(slack, bound - best) + 1e-9
        if not math.isfinite(slack):
            continue
        for point in range(count):
            kept = 0
            for cell in range(size):
                if unary[point, cell] >= tops[point] - slack:
                    cells[point, kept], beliefs[point, kept] = cell, unary[point, cell]
                    places[point, kept, 0] = cell % columns + flat[1, point, cell]
                    places[point, kept, 1] = cell // columns + flat[2, point, cell]
                    kept += 1
            lengths[point] = kept

        # belief(parent) += max over the child's states of belief(child) - strain(child, parent)
        for point in order[view, :-1]:
            parent, mean, weights = (
                parents[view, point],
                means[view, point],
                edge_weights[view, point],
            )
            first = _greatest(beliefs[point, : lengths[point]])
            for state in range(lengths[parent]):
                above, pick = places[parent, state], first
                most = beliefs[point, pick] - _strain(places[point, pick], above, mean, weights)
                for other in range(lengths[point]):
                    if beliefs[point, other] > most:
                        strain = _strain(places[point, other], above, mean, weights)
                        if beliefs[point, other] - strain > most:
                            most, pick = beliefs[point, other] - strain, other
                beliefs[parent, state] += most
                back[point, state] = pick

        root = order[view, -1]
        picks[root] = _greatest(beliefs[root, : lengths[root]])
        if constants[view] + beliefs[root, picks[root]] > best:
            best, best_view = constants[view] + beliefs[root, picks[root]], view
            for point in order[view, ::-1]:
                if point != root:
                    picks[point] = back[point, picks[parents[view, point]]]
                best_cells[point] = cells[point, picks[point]]
                best_places[point, 0], best_places[point, 1] = places[point, picks[point]]
    return best, best_view, best_cells, best_places


@njit(cache=True, inline="always")
def _strain(place: Floats, parent: Floats, mean: Floats, weights: Floats) -> float:
    across, down = place[0] - parent[0] - mean[0], place[1] - parent[1] - mean[1]
    return weights[0] * across * across + weights[1] * down * down  # type: ignore[no-any-return]


@njit(cache=True, inline="always")
def _greatest(values: Floats) -> int:
    index, most = 0, values[0]
    for other in range(1, len(values)):
        if values[other] > most:
            index, most = other, values[other]
    return index


@njit(cache=True)
def _expectation(maps: Floats, cells: Integers) -> Floats:
    rows, columns = maps.shape[2:]
    places = np.zeros((len(cells), 2))
    for point, cell in enumerate(cells):
        row, column = divmod(cell, columns)
        total = x = y = 0.0
        for down in range(max(row - 1, 0), min(row + 2, rows)):
            for across in range(max(column - 1, 0), min(column + 2, columns)):
                odds = math.exp(min(maps[0, point, down, across] - maps[0, point, row, column], 50))
                x += odds * (across + maps[1, point, down, across])
                y += odds * (down + maps[2, point, down, across])
                total += odds
        places[point, 0], places[point, 1] = x / total, y / total
    return places
