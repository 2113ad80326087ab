"""The loops behind `search`.

`hierarchy` defines the features. A state is x, y, angle and log scale; positions are handled as
complex numbers, which makes a similarity one multiplication and one addition.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.hdt.hierarchy import AND, LEAF, MAX_CHILDREN, OR, Tables

_GRID_CELL = 8.0
_MISSING, _UNUSED = -1, -2
# What allocates nothing need count no references, which would take longer than its arithmetic.
_helper = kernel(error_model="numpy", _nrt=False)


class Limits(NamedTuple):
    """`search.Pruning`, as arrays and scalars."""

    thresholds: Floats
    window: Floats
    cap: int
    reach: float
    branching: int


class Chart(NamedTuple):
    """Each node's proposals, best first, with the proposal of each child that they are made of.

    `heads` and `following` are a spatial grid: for each square, a linked list of proposals.
    """

    counts: Integers
    states: Floats
    energies: Floats
    picks: Integers
    heads: Integers
    following: Integers


@kernel(error_model="numpy")
def bottom_up(
    tables: Tables, weights: Floats, maps: Floats, limits: Limits, guided: Floats
) -> Chart:
    """Fill the chart, from the leaves to the root."""
    nodes = len(tables.kinds)
    squares = (int(maps.shape[1] / _GRID_CELL) + 1, int(maps.shape[2] / _GRID_CELL) + 1)
    chart = Chart(
        np.zeros(nodes, np.int64),
        np.empty((nodes, limits.cap, 4)),
        np.empty((nodes, limits.cap)),
        np.empty((nodes, limits.cap, MAX_CHILDREN), np.int64),
        np.full((nodes, squares[0], squares[1]), -1, np.int64),
        np.empty((nodes, limits.cap), np.int64),
    )
    missing_costs = np.zeros(nodes)  # of a whole subtree
    for node in range(nodes):
        own = weights[tables.offsets[node] : tables.offsets[node + 1]]
        children = tables.children[node]
        if tables.kinds[node] == LEAF:
            missing_costs[node] = own[len(own) - 1]
            rows = _propose(tables, node, own, maps, limits.thresholds[node], guided[node])
        elif tables.kinds[node] == AND:
            for slot in range(_length(children)):
                missing_costs[node] += missing_costs[children[slot]]
            rows = _compose(tables, node, own, maps, limits, chart, missing_costs)
        else:
            missing_costs[node] = missing_costs[children[0]]
            rows = _unite(children, chart)
        _keep_best(rows, node, limits, chart)
    return chart


@kernel(error_model="numpy")
def top_down(
    tables: Tables, maps: Floats, chart: Chart, rank: int
) -> tuple[Floats, Integers, Floats]:
    """Unfold one of the root's proposals into states, each node's proposal, and features."""
    nodes = len(tables.kinds)
    states = np.full((nodes, 4), np.nan)
    chosen = np.full(nodes, _UNUSED, np.int64)
    features = np.zeros(tables.offsets[nodes])
    members = np.empty((MAX_CHILDREN, 4))
    chosen[nodes - 1] = rank
    for node in range(nodes - 1, -1, -1):
        own = features[tables.offsets[node] : tables.offsets[node + 1]]
        children, links = tables.children[node], tables.links[node]
        if chosen[node] == _UNUSED:
            continue
        picks = np.full(MAX_CHILDREN, _MISSING, np.int64)
        if chosen[node] != _MISSING:
            picks = chart.picks[node, chosen[node]]
            _copy(chart.states[node, chosen[node]], states[node])
            if tables.kinds[node] != OR:
                _data_features(tables.data[node], maps, states[node], own)
            if tables.kinds[node] == AND:
                _gather(children, picks, chart.states, members)
                _shape_features(tables, node, maps, states[node], members, picks, own)
        elif tables.kinds[node] == LEAF:
            own[len(own) - 1] = 1.0
        for slot in range(_length(children)):
            stands_in = slot == 0 and chosen[node] == _MISSING
            if tables.kinds[node] == AND or picks[slot] != _MISSING or stands_in:
                chosen[children[slot]] = picks[slot]
                _place(states[node], links[slot], states[children[slot]])
    return states, chosen, features


# Candidates are rows of: the state (4 numbers), the energy, and the pick for each child.


@kernel(error_model="numpy")
def _propose(
    tables: Tables, node: int, weights: Floats, maps: Floats, threshold: float, guided: Floats
) -> Floats:
    data, pose_maps = tables.data[node], tables.pose_maps[node]
    at_cells = np.full(maps.shape[1:], weights[0])
    for term in range(_length(data)):
        for row in range(maps.shape[1]):
            for column in range(maps.shape[2]):
                at_cells[row, column] -= weights[1 + term] * maps[data[term], row, column]
    passing = 0
    for energy in at_cells.flat:
        passing += energy <= threshold
    rows, count = np.empty((passing, 5 + MAX_CHILDREN)), 0
    features = np.zeros(len(weights))
    for row in range(maps.shape[1]):
        for column in range(maps.shape[2]):
            if at_cells[row, column] <= threshold:
                state = rows[count]
                state[0], state[1], state[2], state[3] = _pose_at(pose_maps, maps, row, column)
                _data_features(data, maps, state, features)
                astray = abs(_point(state) - _point(guided)) > guided[2]
                state[4], state[5:] = _dot(weights, features) + astray * guided[3], _MISSING
                count += 1
    return rows


@kernel(error_model="numpy")
def _compose(
    tables: Tables,
    node: int,
    weights: Floats,
    maps: Floats,
    limits: Limits,
    chart: Chart,
    missing_costs: Floats,
) -> Floats:
    # The first child present is the anchor: its pose says where to look for the later ones.
    children, links = tables.children[node], tables.links[node]
    size, may_miss = _length(children), tables.max_missing[node]
    options = np.full((size, min(limits.branching, limits.cap) + 1), _MISSING, np.int64)
    lengths, picks = np.ones(size, np.int64), np.full(MAX_CHILDREN, _MISSING, np.int64)
    members, features = np.empty((MAX_CHILDREN, 4)), np.zeros(len(weights))
    rows, count = np.empty((64, 5 + MAX_CHILDREN)), 0
    for anchor in range(may_miss + 1):
        for proposal in range(chart.counts[children[anchor]]):
            state = chart.states[children[anchor], proposal]
            turn = cmath.exp(complex(state[3] - links[anchor, 3], state[2] - links[anchor, 2]))
            combinations = 1
            for slot in range(size):
                options[slot, 0], lengths[slot] = proposal if slot == anchor else _MISSING, 1
                if slot > anchor:
                    step = turn * (_point(links[slot]) - _point(links[anchor]))
                    expected, radius = _point(state) + step, limits.reach * abs(step)
                    lengths[slot] += _nearby(
                        chart, children[slot], expected, radius, options[slot, 1:]
                    )
                combinations *= lengths[slot]
            for combination in range(combinations):
                energy, missing, digits = 0.0, 0, combination
                for slot in range(size):
                    picks[slot] = options[slot, digits % lengths[slot]]
                    digits //= lengths[slot]
                    if picks[slot] == _MISSING:
                        energy, missing = energy + missing_costs[children[slot]], missing + 1
                    else:
                        energy += chart.energies[children[slot], picks[slot]]
                if missing > may_miss:
                    continue
                if count == len(rows):
                    rows = np.concatenate((rows, rows))
                row = rows[count]
                _gather(children, picks, chart.states, members)
                if _fit(links, members, picks, row):
                    _data_features(tables.data[node], maps, row, features)
                    _shape_features(tables, node, maps, row, members, picks, features)
                    row[4] = energy + _dot(weights, features)
                    for slot in range(MAX_CHILDREN):
                        row[5 + slot] = picks[slot]
                    count += row[4] <= limits.thresholds[node]
    return rows[:count]


@kernel(error_model="numpy")
def _unite(branches: Integers, chart: Chart) -> Floats:
    total = 0
    for slot in range(_length(branches)):
        total += chart.counts[branches[slot]]
    rows, count = np.full((total, 5 + MAX_CHILDREN), float(_MISSING)), 0
    for slot in range(_length(branches)):
        for proposal in range(chart.counts[branches[slot]]):
            _copy(chart.states[branches[slot], proposal], rows[count])
            rows[count, 4], rows[count, 5 + slot] = (
                chart.energies[branches[slot], proposal],
                proposal,
            )
            count += 1
    return rows


@kernel(error_model="numpy")
def _keep_best(rows: Floats, node: int, limits: Limits, chart: Chart) -> None:
    """Enter candidates into the chart: energy pruning, surround suppression and the cap."""
    neighbours = np.empty(limits.cap, np.int64)
    distance, angle, log_scale = limits.window[0], limits.window[1], limits.window[2]
    for index in np.argsort(rows[:, 4].copy(), kind="mergesort"):
        row, kept = rows[index], chart.counts[node]
        if kept == limits.cap or row[4] > limits.thresholds[node]:
            break
        suppressed = False
        for neighbour in range(
            _nearby(chart, node, _point(row), distance, neighbours) if distance else 0
        ):
            better = chart.states[node, neighbours[neighbour]]
            suppressed |= (
                abs(_wrap(better[2] - row[2])) <= angle and abs(better[3] - row[3]) <= log_scale
            )
        if not suppressed:
            _copy(row, chart.states[node, kept])
            chart.energies[node, kept] = row[4]
            for slot in range(MAX_CHILDREN):
                chart.picks[node, kept, slot] = int(row[5 + slot])
            down, across = (
                _square(row[1], chart.heads.shape[1]),
                _square(row[0], chart.heads.shape[2]),
            )
            chart.following[node, kept] = chart.heads[node, down, across]
            chart.heads[node, down, across] = kept
            chart.counts[node] += 1


@_helper
def _nearby(chart: Chart, node: int, centre: complex, radius: float, out: Integers) -> int:
    """Write the best of a node's proposals within a radius to `out`; return how many."""
    heads, found = chart.heads[node], 0
    top, bottom = (
        _square(centre.imag - radius, len(heads)),
        _square(centre.imag + radius, len(heads)),
    )
    left, right = (
        _square(centre.real - radius, heads.shape[1]),
        _square(centre.real + radius, heads.shape[1]),
    )
    for down in range(top, bottom + 1):
        for across in range(left, right + 1):
            proposal = heads[down, across]
            while proposal >= 0:
                near = _norm(_point(chart.states[node, proposal]) - centre) <= radius**2
                if near and (found < len(out) or proposal < out[found - 1]):
                    found = min(found + 1, len(out))
                    slot = found - 1
                    while slot > 0 and out[slot - 1] > proposal:
                        out[slot] = out[slot - 1]
                        slot -= 1
                    out[slot] = proposal
                proposal = chart.following[node, proposal]
    return found


@_helper
def _fit(links: Floats, members: Floats, picks: Integers, out: Floats) -> bool:
    """Write the state of the parent of the members present. False if they coincide."""
    present, only, link_mean, mean = 0, 0, 0j, 0j
    for slot in range(MAX_CHILDREN):
        if picks[slot] != _MISSING:
            present, only = present + 1, slot
            link_mean, mean = link_mean + _point(links[slot]), mean + _point(members[slot])
    link_mean, mean = link_mean * (1 / present), mean * (1 / present)
    if present == 1:
        log_scale, angle = members[only, 3] - links[only, 3], members[only, 2] - links[only, 2]
        turn = cmath.exp(complex(log_scale, angle))
    else:
        turn, extent = 0j, 0.0
        for slot in range(MAX_CHILDREN):
            if picks[slot] != _MISSING:
                arm = _point(links[slot]) - link_mean
                turn += arm.conjugate() * (_point(members[slot]) - mean)
                extent += _norm(arm)
        turn *= 1 / extent
    if not _norm(turn) > 1e-18:
        return False
    origin = mean - turn * link_mean
    out[0], out[1], out[2], out[3] = (
        origin.real,
        origin.imag,
        math.atan2(turn.imag, turn.real),
        math.log(_norm(turn)) / 2,
    )
    return True


@_helper
def _data_features(data: Integers, maps: Floats, state: Floats, out: Floats) -> None:
    x = min(max(state[0], 0.0), maps.shape[2] - 1.0)
    y = min(max(state[1], 0.0), maps.shape[1] - 1.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, maps.shape[2] - 1), min(top + 1, maps.shape[1] - 1)
    out[0] = 1.0
    for term in range(_length(data)):
        plane = maps[data[term]]
        upper = plane[top, left] * (1 - (x - left)) + plane[top, right] * (x - left)
        lower = plane[bottom, left] * (1 - (x - left)) + plane[bottom, right] * (x - left)
        out[1 + term] = -(upper * (1 - (y - top)) + lower * (y - top))


@_helper
def _shape_features(
    tables: Tables,
    node: int,
    maps: Floats,
    state: Floats,
    members: Floats,
    picks: Integers,
    out: Floats,
) -> None:
    links, pose_maps, triplets = tables.links[node], tables.pose_maps[node], tables.triplets[node]
    of_shape, of_angle, of_scale = tables.precisions[node]
    at = 1 + _length(tables.data[node])
    for index in range(at, len(out)):
        out[index] = 0.0
    row = int(min(max(state[1] + 0.5, 0.0), maps.shape[1] - 1.0))
    column = int(min(max(state[0] + 0.5, 0.0), maps.shape[2] - 1.0))
    x, y, angle, log_scale = _pose_at(pose_maps, maps, row, column)
    if pose_maps[0] >= 0:
        out[at] = of_shape * _norm(complex(x, y) - _point(state)) / math.exp(2 * state[3])
    if pose_maps[2] >= 0:
        out[at + 1] = of_angle * _wrap(angle - state[2]) ** 2
    if pose_maps[3] >= 0:
        out[at + 2] = of_scale * (log_scale - state[3]) ** 2
    at += 3
    for slot in range(_length(tables.children[node])):
        if picks[slot] != _MISSING:
            out[at] = of_angle * _wrap(members[slot, 2] - state[2] - links[slot, 2]) ** 2
            out[at + 1] = of_scale * (members[slot, 3] - state[3] - links[slot, 3]) ** 2
        at += 2
    for index in range(len(triplets)):
        first, second, apex = triplets[index]
        if first >= 0 and min(picks[first], picks[second], picks[apex]) != _MISSING:
            base = _point(members[second]) - _point(members[first]) + 1e-12
            link_base = _point(links[second]) - _point(links[first])
            bend = (_point(members[apex]) - _point(members[first])) / base
            bend -= (_point(links[apex]) - _point(links[first])) / link_base
            out[at], out[at + 1] = of_shape * bend.real**2, of_shape * bend.imag**2
            turn = base * link_base.conjugate()
            base_turn = math.atan2(turn.imag, turn.real)
            for slot in (first, second, apex):
                out[at + 2] += (
                    of_angle * _wrap(members[slot, 2] - links[slot, 2] - base_turn) ** 2 / 3
                )
        at += 3


@_helper
def _pose_at(
    pose_maps: Integers, maps: Floats, row: int, column: int
) -> tuple[float, float, float, float]:
    dx, dy, angle, log_scale = pose_maps
    return (
        column + (np.float64(maps[dx, row, column]) if dx >= 0 else 0.0),
        row + (np.float64(maps[dy, row, column]) if dy >= 0 else 0.0),
        np.float64(maps[angle, row, column]) if angle >= 0 else 0.0,
        np.float64(maps[log_scale, row, column]) if log_scale >= 0 else 0.0,
    )


@_helper
def _place(parent: Floats, link: Floats, out: Floats) -> None:
    point = _point(parent) + cmath.exp(complex(parent[3], parent[2])) * _point(link)
    out[0], out[1], out[2], out[3] = (
        point.real,
        point.imag,
        parent[2] + link[2],
        parent[3] + link[3],
    )


@_helper
def _gather(children: Integers, picks: Integers, states: Floats, out: Floats) -> None:
    for slot in range(_length(children)):
        if picks[slot] != _MISSING:
            _copy(states[children[slot], picks[slot]], out[slot])


@_helper
def _copy(state: Floats, out: Floats) -> None:
    for field in range(4):
        out[field] = state[field]


@_helper
def _dot(weights: Floats, features: Floats) -> float:
    total = 0.0
    for index in range(len(weights)):
        total += weights[index] * features[index]
    return total


@_helper
def _length(padded: Integers) -> int:
    length = 0
    while padded[length] >= 0:
        length += 1
    return length


@_helper
def _square(coordinate: float, squares: int) -> int:
    return int(min(max(coordinate / _GRID_CELL, 0.0), squares - 1.0))


@_helper
def _point(state: Floats) -> complex:
    return complex(state[0], state[1])


@_helper
def _wrap(angle: float) -> float:
    return float(angle - 2 * math.pi * np.floor(angle / (2 * math.pi) + 0.5))


@_helper
def _norm(point: complex) -> float:
    return point.real**2 + point.imag**2
