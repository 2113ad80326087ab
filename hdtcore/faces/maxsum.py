"""The landmark head's search: exact max-sum on each view's tree, then the best view.

`trees` defines the score. Displacements only cost, so a view can score no more than its landmarks'
best cells do. That bound rules out most views and nearly all cells, and loses no optimum.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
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
            (POINT_UNIT * weights[:, FIRST_UNARY : FIRST_UNARY + count]).astype(np.float32),
            np.concatenate([trees.means, POINT_UNIT * edges], 2, dtype=np.float32),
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


@kernel()
def _best(
    maps: Floats,
    view_scores: Floats,
    bonus: Floats,
    view_weights: Floats,
    unary_weights: Floats,
    edges: Floats,
    parents: Integers,
    order: Integers,
) -> tuple[float, int, Integers, Floats]:
    count, columns = maps.shape[1], maps.shape[3]
    flat = maps.reshape(3, count, -1)
    size = flat.shape[2]
    across = (np.arange(size) % columns).astype(np.float32)
    down = (np.arange(size) // columns).astype(np.float32)
    constants = view_weights[:, 0] + view_weights[:, 1] * view_scores
    best, best_view = -math.inf, -1
    best_cells, best_places = np.zeros(count, np.int64), np.zeros((count, 2))
    lengths, picks = np.empty(count, np.int64), np.empty(count, np.int64)
    cells, message = np.empty((count, size), np.int16), np.empty(size, np.float32)
    beliefs = np.empty((count, size), np.float32)
    xs, ys = np.empty_like(beliefs), np.empty_like(beliefs)
    for view in np.argsort(-constants):
        if not len(bonus) and constants[view] <= best:
            break
        bound = constants[view]
        for point in range(count):
            scores, own, weight = flat[0, point], beliefs[point], unary_weights[view, point]
            picks[point] = top = _greatest(scores)
            for cell in range(size):
                own[cell] = weight * (scores[cell] - scores[top])
            if len(bonus):
                own += bonus[view, point]
                picks[point] = top = _greatest(own)
            bound += own[top]
            xs[point, 0] = across[top] + flat[1, point, top]
            ys[point, 0] = down[top] + flat[2, point, top]

        # Every landmark at its own best cell is one answer. A better one gives up less than it.
        slack = 0.0
        for point in range(count):
            parent = parents[view, point]
            dx, dy = xs[point, 0] - xs[parent, 0], ys[point, 0] - ys[parent, 0]
            slack += _strain(dx, dy, edges[view, point])
        if not (bound > best and math.isfinite(slack)):
            continue
        for point in range(count):
            kept, floor = 0, beliefs[point, picks[point]] - min(slack, bound - best) - 1e-6
            for cell in range(size):
                if beliefs[point, cell] >= floor:
                    cells[point, kept], beliefs[point, kept] = cell, beliefs[point, cell]
                    xs[point, kept] = across[cell] + flat[1, point, cell]
                    ys[point, kept] = down[cell] + flat[2, point, cell]
                    kept += 1
            lengths[point] = kept

        for point in order[view, :-1]:
            parent, own = parents[view, point], beliefs[point, : lengths[point]]
            sent = message[: lengths[parent]]
            _send(own, xs[point], ys[point], xs[parent], ys[parent], edges[view, point], sent)
            for state in range(len(sent)):
                beliefs[parent, state] += sent[state]

        root = order[view, -1]
        picks[root] = _greatest(beliefs[root, : lengths[root]])
        if constants[view] + beliefs[root, picks[root]] > best:
            best, best_view = constants[view] + beliefs[root, picks[root]], view
            for point in order[view, ::-1]:
                parent, edge = parents[view, point], edges[view, point]
                if point != root:
                    x, y = xs[parent, picks[parent]], ys[parent, picks[parent]]
                    for state in range(lengths[point]):
                        strain = _strain(xs[point, state] - x, ys[point, state] - y, edge)
                        message[state] = beliefs[point, state] - strain
                    picks[point] = _greatest(message[: lengths[point]])
                best_cells[point] = cells[point, picks[point]]
                best_places[point, 0] = xs[point, picks[point]]
                best_places[point, 1] = ys[point, picks[point]]
    return best, best_view, best_cells, best_places


@kernel(fastmath=True)
def _send(
    beliefs: Floats, xs: Floats, ys: Floats, to_xs: Floats, to_ys: Floats, edge: Floats, out: Floats
) -> None:
    """For each of the parent's states, write the best of the child's beliefs less its strain."""
    mean_x, mean_y, weight_x, weight_y = edge[0], edge[1], edge[2], edge[3]
    first = _greatest(beliefs)
    floor = np.float32(1e30)
    for state in range(len(out)):
        dx, dy = xs[first] - mean_x - to_xs[state], ys[first] - mean_y - to_ys[state]
        out[state] = beliefs[first] - weight_x * dx * dx - weight_y * dy * dy
        floor = min(floor, out[state])
    for other in range(len(beliefs)):
        belief, x, y = beliefs[other], xs[other] - mean_x, ys[other] - mean_y
        if belief > floor:
            for state in range(len(out)):
                dx, dy = x - to_xs[state], y - to_ys[state]
                out[state] = max(out[state], belief - weight_x * dx * dx - weight_y * dy * dy)


@kernel(inline="always")
def _strain(dx: float, dy: float, edge: Floats) -> float:
    return float(edge[2] * (dx - edge[0]) ** 2 + edge[3] * (dy - edge[1]) ** 2)


@kernel(inline="always")
def _greatest(values: Floats) -> int:
    index, most = 0, values[0]
    for other in range(1, len(values)):
        if values[other] > most:
            index, most = other, values[other]
    return index


@kernel()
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
