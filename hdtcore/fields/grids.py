"""Maps over a grid's sites: each site's neighbours, and distributions over its labels."""

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.errors import ParameterError

_LEAST_LOG = -40.0  # products of smaller chances are denormal, which is many times slower


def star_offsets(lengths: tuple[int, ...]) -> Integers:
    """Return offsets right, down and along both diagonals, for each of these lengths."""
    steps = [(length, max(1, round(length / 2**0.5))) for length in lengths]
    return np.array([o for n, d in steps for o in ((0, n), (n, 0), (d, d), (d, -d))])


def gather(maps: Floats, offsets: Integers) -> Floats:
    """Return (offsets * labels, sites): the maps at each offset from each site, 0 off the grid.

    Summing a potential over edges is then one product of matrices.
    """
    if maps.ndim != 3 or offsets.shape[1:] != (2,):
        raise ParameterError(
            f"expected (labels, rows, columns) and (edges, 2), got {maps.shape} and {offsets.shape}"
        )
    shifted = _gather(np.ascontiguousarray(maps, np.float32), offsets.astype(np.int64))
    return shifted.reshape(-1, maps[0].size)


def scatter(maps: Floats, offsets: Integers) -> Floats:
    """Return the sum of maps that are each moved by their offset: the adjoint of `gather`."""
    if maps.ndim != 3 or offsets.shape != (len(maps), 2):
        raise ParameterError(
            f"expected an offset for each map, got {offsets.shape} and {maps.shape}"
        )
    return _scatter(np.ascontiguousarray(maps, np.float32), offsets.astype(np.int64))


def softmax(scores: Floats) -> Floats:
    """Return the chances that are in proportion to exp(scores), along the first axis."""
    odds: Floats = scores - scores.max(0)
    np.exp(np.maximum(odds, _LEAST_LOG, out=odds), out=odds)
    odds /= odds.sum(0)
    return odds


def one_hot(labels: Integers, count: int) -> Floats:
    """Return a map for each label. A site whose label is `count` or more is 0 in all of them."""
    return np.equal.outer(np.arange(count), labels).astype(np.float32)


def cross_entropy(chances: Floats, truth: Floats) -> tuple[float, Floats]:
    """Return the mean of -log(chance of the truth), and its gradient in the `softmax`'s scores.

    `truth` is the share of each site that each label has. What is left over is unlabelled.
    """
    weights = truth.sum(0)
    total = max(float(weights.sum()), 1e-6)
    return -float(np.vdot(truth, np.log(chances))) / total, (chances * weights - truth) / total


def likeliest(maps: Floats) -> Integers:
    """Return each site's best label, as uint8. This is several times quicker than `argmax`."""
    if maps.ndim != 3 or not 0 < len(maps) <= 256:
        raise ParameterError(f"expected (labels, rows, columns) up to 256 labels, got {maps.shape}")
    flat = np.ascontiguousarray(maps, np.float32).reshape(len(maps), -1)
    return _likeliest(flat).reshape(maps.shape[1:])


@kernel()
def _gather(maps: Floats, offsets: Integers) -> Floats:
    count, rows, columns = maps.shape
    size = rows * columns
    flat = maps.reshape(count, size)
    shifted = np.empty((len(offsets), count, size), np.float32)
    inside = np.empty((rows, columns), np.float32)
    for edge in range(len(offsets)):
        down, right = offsets[edge]
        # Rows are too short to copy quickly, so the whole map moves and what wraps is cleared.
        inside[:] = 0
        inside[:, max(-right, 0) : max(columns - right, 0)] = 1
        step = down * columns + right
        first, last = min(max(-step, 0), size), max(min(size - step, size), 0)
        kept = inside.reshape(size)[first:last]
        for label in range(count):
            whole = shifted[edge, label]
            whole[:first], whole[last:] = 0, 0
            source, target = flat[label, max(step, 0) :], whole[first:last]
            for site in range(last - first):
                target[site] = source[site] * kept[site]
    return shifted


@kernel()
def _scatter(maps: Floats, offsets: Integers) -> Floats:
    rows, columns = maps.shape[1:]
    total = np.zeros((rows, columns), np.float32)
    for edge in range(len(offsets)):
        down, right = offsets[edge]
        for row in range(max(-down, 0), min(rows - down, rows)):
            source, target = maps[edge, row, max(-right, 0) :], total[row + down, max(right, 0) :]
            for column in range(columns - abs(right)):
                target[column] += source[column]
    return total


@kernel()
def _likeliest(maps: Floats) -> Integers:
    best, labels = maps[0].copy(), np.zeros(maps.shape[1], np.uint8)
    for label in range(1, len(maps)):
        scores = maps[label]
        for site in range(len(best)):
            labels[site] = np.uint8(label) if scores[site] > best[site] else labels[site]
            best[site] = max(best[site], scores[site])
    return labels
