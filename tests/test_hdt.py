"""Compositional inference, against an enumeration that shares no code with it."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from hdtcore import ParameterError
from hdtcore.faces.windows import FaceWindow
from hdtcore.hdt import And, Hierarchy, Leaf, Link, Or, Pose, PoseMaps, Pruning, search
from hdtcore.hdt.problem import ParseProblem
from hdtcore.hdt.windows import distinct
from hdtcore.learning.perceptron import fit_perceptron

POSE_MAPS = PoseMaps(6, 7, 8, 9)


def random_problem(seed):
    """Three levels, an OR whose branches share parts, and parts that may be missing."""
    rng = np.random.default_rng(seed)

    def links(*names):
        return tuple(Link(name, Pose(*rng.normal(0, (1, 1, 0.3, 0.3)))) for name in names)

    hierarchy = Hierarchy(
        [
            *(Leaf(name, (index, 5), POSE_MAPS) for index, name in enumerate("abcde")),
            And("ab", links("a", "b"), data=(5,), max_missing=seed % 2),
            Or("d or e", ("d", "e")),
            And("first", links("ab", "c", "d or e"), (0, 5), POSE_MAPS, max_missing=seed % 3),
            And("second", links("c", "a", "e"), (1,)),
            Or("root", ("first", "second")),
        ]
    )
    weights = rng.uniform(0.05, 1, len(hierarchy.weight_names))
    return hierarchy, weights, rng.normal(0, 0.7, (10, 2, 2)).astype(np.float32)


def wrap(angle):
    return math.atan2(math.sin(angle), math.cos(angle))


class BruteForce:
    """Lists every configuration as (energy, position, angle, log scale)."""

    def __init__(self, hierarchy, weights, maps):
        self.nodes = {node.name: node for node in hierarchy.nodes}
        self.weights = {
            name: [
                w
                for w, full in zip(weights, hierarchy.weight_names, strict=True)
                if full.startswith(f"{name}:")
            ]
            for name in self.nodes
        }
        self.maps = maps.astype(float)

    def configurations(self, name):
        node = self.nodes[name]
        if isinstance(node, Or):
            return [each for branch in node.branches for each in self.configurations(branch)]
        if isinstance(node, Leaf):
            poses = [self.estimate(row, column) for row, column in np.ndindex(2, 2)]
            return [
                (np.dot(self.weights[name][:-1], self.data(node, pose[0])), *pose) for pose in poses
            ]
        choices = [[None, *self.configurations(link.child)] for link in node.links]
        allowed = [
            parts for parts in itertools.product(*choices) if parts.count(None) <= node.max_missing
        ]
        return [whole for parts in allowed if (whole := self.compose(node, parts))]

    def missing(self, name):
        node = self.nodes[name]
        if isinstance(node, And):
            return sum(self.missing(link.child) for link in node.links)
        return self.missing(node.branches[0]) if isinstance(node, Or) else self.weights[name][-1]

    def estimate(self, row, column):
        dx, dy, angle, log_scale = self.maps[6:, row, column]
        return complex(column + dx, row + dy), angle, log_scale

    def data(self, node, place):
        x, y = np.clip([place.real, place.imag], 0, 1)
        return [
            1,
            *(-np.array([1 - y, y]) @ self.maps[channel] @ [1 - x, x] for channel in node.data),
        ]

    def compose(self, node, parts):
        links = [(complex(link.pose.x, link.pose.y), *link.pose[2:]) for link in node.links]
        seen = [index for index, part in enumerate(parts) if part]
        if len(seen) == 1:
            (_, place, angle, log_scale), link = parts[seen[0]], links[seen[0]]
            turn = np.exp(log_scale - link[2] + 1j * (angle - link[1]))
            origin = place - turn * link[0]
        else:
            design = np.array([[1, links[index][0]] for index in seen])
            origin, turn = np.linalg.lstsq(design, [parts[index][1] for index in seen])[0]
        if abs(turn) < 1e-9:  # the parts coincide, so the parent has no pose
            return None
        angle, log_scale = np.angle(turn), np.log(abs(turn))
        of_shape, of_angle, of_scale = (1 / (2 * deviation**2) for deviation in node.spread)

        features = self.data(node, origin)
        said = self.estimate(int(origin.imag >= 0.5), int(origin.real >= 0.5))
        agreement = [
            of_shape * abs((said[0] - origin) / turn) ** 2,
            of_angle * wrap(said[1] - angle) ** 2,
            of_scale * (said[2] - log_scale) ** 2,
        ]
        features += agreement if node.pose_maps else [0, 0, 0]
        for part, link in zip(parts, links, strict=True):
            features += (
                [
                    of_angle * wrap(part[2] - angle - link[1]) ** 2,
                    of_scale * (part[3] - log_scale - link[2]) ** 2,
                ]
                if part
                else [0, 0]
            )
        if len(seen) == 3:
            i, j, k = max(
                itertools.permutations(range(3)), key=lambda o: abs(links[o[0]][0] - links[o[1]][0])
            )
            base, link_base = parts[j][1] - parts[i][1] + 1e-12, links[j][0] - links[i][0]
            bend = (parts[k][1] - parts[i][1]) / base - (links[k][0] - links[i][0]) / link_base
            twists = [
                wrap(parts[n][2] - links[n][1] - np.angle(base / link_base)) ** 2 for n in range(3)
            ]
            features += [
                of_shape * bend.real**2,
                of_shape * bend.imag**2,
                of_angle * np.mean(twists),
            ]
        elif len(parts) == 3:
            features += [0, 0, 0]
        below = sum(
            part[0] if part else self.missing(link.child)
            for part, link in zip(parts, node.links, strict=True)
        )
        return below + np.dot(self.weights[node.name], features), origin, angle, log_scale


@pytest.mark.parametrize("seed", range(12))
def test_without_pruning_the_search_equals_brute_force(seed):
    hierarchy, weights, maps = random_problem(seed)
    expected = sorted(
        each[0] for each in BruteForce(hierarchy, weights, maps).configurations("root")
    )

    parses = search(hierarchy, weights, maps, Pruning.off(cap=4000), count=4000)

    assert len(parses) == len(expected)
    assert [parse.energy for parse in parses[:100]] == pytest.approx(expected[:100])
    for parse in parses[:100]:
        assert parse.energy == pytest.approx(weights @ parse.features)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_returns_true_energies_and_never_a_better_one(seed):
    hierarchy, weights, maps = random_problem(seed)
    exact = search(hierarchy, weights, maps, Pruning.off(cap=4000))[0]

    pruned = search(hierarchy, weights, maps, Pruning(cap=3, branching=2, reach=5))[0]

    assert pruned.energy >= exact.energy - 1e-9
    assert pruned.energy == pytest.approx(weights @ pruned.features)


@pytest.mark.parametrize("seed", range(6))
def test_the_loss_augmented_search_equals_brute_force(seed):
    hierarchy, weights, maps = random_problem(seed)
    for branch in ("first", "second"):
        weights[hierarchy.weight_index(branch, "bias")] = -30
    weights *= 0.02  # so that the loss matters
    problem = ParseProblem(hierarchy, Pruning.off(cap=4000), tolerance=0.5)
    everything = [None, *search(hierarchy, weights, maps, problem.pruning, count=4000)]

    for truth in everything[:12:3]:

        def violation(parse, truth=truth):
            return weights @ problem.features(maps, parse) + problem.loss(truth, parse)

        found = problem.most_violating(weights, maps, truth)
        assert violation(found) == pytest.approx(max(map(violation, everything)))


KITE = {"nose": 1 + 0j, "left": -0.5j, "right": 0.6j, "tail": -1 + 0j}
KITE_HDT = Hierarchy(
    [
        *(
            Leaf(name, (index,), PoseMaps(4, 5, 6, 7), missing_cost=2)
            for index, name in enumerate(KITE)
        ),
        And(
            "kite",
            tuple(Link(name, Pose(z.real, z.imag)) for name, z in KITE.items()),
            max_missing=1,
        ),
    ]
)
KITE_PRUNING = Pruning(thresholds={**dict.fromkeys(KITE, 0.0), "kite": 0.0})


def kite_maps(*poses, hidden=(), shape=(60, 90)):
    maps = np.zeros((8, *shape), np.float32)
    maps[:4] = -5
    for origin, angle, scale in poses:
        for index, (name, offset) in enumerate(KITE.items()):
            z = origin + scale * np.exp(1j * angle) * offset
            row, column = round(z.imag), round(z.real)
            if name not in hidden:
                maps[index, row - 1 : row + 2, column - 1 : column + 2] = 4
                for y, x in itertools.product(
                    range(row - 1, row + 2), range(column - 1, column + 2)
                ):
                    maps[4:, y, x] = z.real - x, z.imag - y, angle, np.log(scale)
    return maps


def find_kites(maps, pruning=KITE_PRUNING, weights=KITE_HDT.default_weights):
    return search(KITE_HDT, weights, maps, pruning, count=10)


@pytest.mark.parametrize(
    ("origin", "angle", "scale"), [(30 + 30j, 0, 8), (41.3 + 27.6j, 2.5, 19.5), (20 + 22j, -1, 11)]
)
def test_a_similarity_changes_the_state_and_no_shape_term(origin, angle, scale):
    (parse,) = find_kites(kite_maps((origin, angle, scale)))

    assert parse.states[-1] == pytest.approx(
        [origin.real, origin.imag, angle, np.log(scale)], abs=1e-4
    )
    assert parse.features[KITE_HDT.lowest_weights == 0] == pytest.approx(0, abs=1e-6)


def test_several_objects_are_found_once_each():
    poses = [(15 + 15j, 0.2, 9), (60 + 20j, 1.5, 10), (45 + 45j, -2, 8)]

    parses = find_kites(kite_maps(*poses))

    assert sorted(round(parse.states[-1, 0]) for parse in parses) == [15, 45, 60]


@pytest.mark.parametrize("hidden", range(4))
def test_a_hidden_leaf_is_placed_by_the_others_at_a_fixed_cost(hidden):
    name, offset = list(KITE.items())[hidden]

    (parse,) = find_kites(kite_maps((40 + 30j, 0.7, 12), hidden=[name]))

    assert complex(*parse.states[hidden, :2]) == pytest.approx(
        40 + 30j + 12 * np.exp(0.7j) * offset, abs=1e-3
    )
    assert list(parse.found[:4]) == [index != hidden for index in range(4)]
    assert parse.energy == pytest.approx(3 * -4 + 2, abs=1e-4)


def test_too_few_leaves_make_no_object():
    assert find_kites(kite_maps((40 + 30j, 0, 12), hidden=["nose", "tail"])) == []


def test_suppression_and_the_cap_thin_out_proposals():
    maps = kite_maps((40 + 30j, 0, 12))
    keep_all = replace(KITE_PRUNING, window=(0, 0, 0), share_leaves=True)

    assert len(find_kites(maps, replace(KITE_PRUNING, share_leaves=True))) == 1
    assert len(find_kites(maps, keep_all)) == 10
    assert len(find_kites(maps, replace(keep_all, cap=3))) == 3


def test_the_perceptron_learns_that_a_part_is_needed():
    problem = ParseProblem(KITE_HDT, KITE_PRUNING, tolerance=1.0)
    start, whole = KITE_HDT.default_weights, kite_maps((40 + 30j, 0, 12))
    tailless = kite_maps((40 + 30j, 0, 12), hidden=["tail"])
    points = np.array([[40 + 12 * z.real, 30 + 12 * z.imag] for z in KITE.values()])
    examples = [(whole, problem.true_parse(start, whole, points)), (tailless, None)]
    assert problem.best(start, tailless) is not None

    weights = fit_perceptron(problem, examples, start, epochs=40, rate=0.1).averaged

    assert problem.best(weights, tailless) is None
    assert problem.loss(examples[0][1], problem.best(weights, whole)) == 0


TWO = (Link("a", Pose(0, 0)), Link("b", Pose(1, 0)))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([], "at least one node"),
        ([Leaf("a"), Leaf("a")], "'a' twice"),
        ([Leaf("a"), And("p", TWO)], "'b' to be listed before 'p'"),
        ([Leaf("a"), Or("p", ("a",))], "2 to 6 children"),
        ([Leaf("a"), And("p", (TWO[0], Link("a", Pose(1, 1))))], "share no leaf"),
        ([Leaf("a"), Leaf("b"), And("p", (TWO[0], Link("b", Pose(0, 0))))], "different places"),
        ([Leaf("a"), Leaf("b"), And("p", TWO, max_missing=2)], "at least one child"),
    ],
)
def test_a_faulty_hierarchy_is_refused(nodes, message):
    with pytest.raises(ParameterError, match=message):
        Hierarchy(nodes)


@pytest.mark.parametrize(
    "maps", [np.zeros((3, 4, 4)), np.zeros((8, 4)), np.full((8, 4, 4), np.nan)]
)
def test_faulty_maps_are_refused(maps):
    with pytest.raises(ParameterError, match="maps"):
        find_kites(maps)


def test_distinct_windows_are_those_that_repeat_no_better_one():
    rng = np.random.default_rng(0)
    windows = [
        FaceWindow(*own) for own in rng.uniform((0, 0, 20, 0, 0), (400, 99, 90, 0, 1), (300, 5))
    ]
    kept = []
    for window in sorted(windows, key=lambda window: -window.score):
        kept += [] if any(map(window.repeats, kept)) else [window]

    assert len(kept) < 150
    assert distinct(windows, limit=999) == kept
