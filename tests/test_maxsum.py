"""The landmark head's search and its learning, against brute force on tiny trees."""

import itertools

import numpy as np
import pytest

from hdtcore import ParameterError
from hdtcore.faces.maxsum import Evidence, LandmarkSearch, Placement, features, refine
from hdtcore.faces.problem import LandmarkProblem
from hdtcore.faces.trees import Trees, learn_trees
from hdtcore.learning.svm import fit_svm

VIEWS, POINTS, GRID = 3, 4, (2, 3)


def random_case(seed):
    rng = np.random.default_rng(seed)
    trees = learn_trees(
        [rng.normal(0, rng.uniform(0.3, 1.5, (POINTS, 1)), (20, POINTS, 2)) for _ in range(VIEWS)]
    )
    maps = rng.normal(0, 1, (3, POINTS, *GRID)) * np.reshape([3, 0.3, 0.3], (3, 1, 1, 1))
    # Close views, so that the trees have to choose between them.
    evidence = Evidence(maps.astype(np.float32), rng.normal(0, 0.02, VIEWS).astype(np.float32))
    weights = rng.uniform(0, 3, trees.default_weights.shape)
    weights[:, 0] = rng.normal(0, 0.02, VIEWS)
    return trees, evidence, weights


def every_placement(evidence):
    places = evidence.places()
    for view, *cells in itertools.product(range(VIEWS), *[range(places.shape[1])] * POINTS):
        yield Placement(view, np.array(cells), places[range(POINTS), cells])


@pytest.mark.parametrize("seed", range(12))
def test_the_search_equals_brute_force_and_its_score_is_weights_times_features(seed):
    trees, evidence, weights = random_case(seed)

    def score(placement):
        return np.vdot(weights, features(trees, evidence, placement))

    found, claimed = LandmarkSearch(trees, weights)(evidence)
    best = max(every_placement(evidence), key=score)

    assert (found.view, found.cells.tolist()) == (best.view, best.cells.tolist())
    assert claimed == pytest.approx(score(found), abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_the_loss_augmented_search_equals_brute_force(seed):
    trees, evidence, weights = random_case(seed)
    weights[seed % VIEWS, 0] += 3.0 * (seed % 2)  # or a wrong view would always win
    problem = LandmarkProblem(trees)
    truth = problem.truth(evidence, seed % VIEWS, np.array([[0, 0], [2, 0], [0, 1], [2, 1.0]]))

    def violation(y):
        return weights.ravel() @ problem.features(evidence, y) + problem.loss(truth, y)

    found = problem.most_violating(weights.ravel(), evidence, truth)

    assert problem.loss(truth, truth) == 0
    assert violation(found) == pytest.approx(
        max(map(violation, every_placement(evidence))), abs=1e-6
    )


def test_the_svm_learns_to_trust_shape_over_a_landmark_that_misleads():
    rng, usual = np.random.default_rng(0), np.array([[1, 1], [4, 1], [1, 4], [4, 4.0]])
    trees = learn_trees([usual + rng.normal(0, 0.5, (50, 4, 2))])
    problem, examples = LandmarkProblem(trees), []
    for _ in range(40):
        points, maps = usual + rng.integers(0, 2, 2), np.zeros((3, 4, 7, 7), np.float32)
        maps[0, range(4), *points.astype(int).T[::-1]] = 6
        maps[0, 3, *rng.integers(0, 3, 2)] = 9
        evidence = Evidence(maps, np.zeros(1, np.float32))
        examples.append((evidence, problem.truth(evidence, 0, points)))
    prior, lowest = trees.default_weights.ravel(), trees.lowest_weights.ravel()

    fit = fit_svm(problem, examples, prior, regularisation=1e-3, lowest=lowest)

    def mistakes(weights):
        return sum(problem.loss(y, problem.best(weights, x)) > 0 for x, y in examples)

    assert mistakes(prior) > 10
    assert mistakes(fit.weights) == 0


def test_refinement_is_the_mean_of_the_neighbouring_cells_alone():
    maps = np.zeros((3, 1, 5, 5), np.float32)
    maps[0] = -50
    maps[0, 0, 2, 1:3] = maps[0, 0, 0, 4] = 0
    maps[2, 0, 2, 2] = 0.4

    places = refine(Evidence(maps, np.zeros(1)), Placement(0, np.array([11]), np.zeros((1, 2))))

    assert places == pytest.approx(np.array([[1.5, 2.2]]))


def test_a_tree_links_the_points_that_move_together():
    rng = np.random.default_rng(0)
    chain = rng.normal(0, 1, (500, 5, 2)).cumsum(1)

    (parents,) = learn_trees([chain]).parents

    assert {frozenset(edge) for edge in enumerate(parents.tolist())} - {frozenset({2})} == {
        frozenset({point, point + 1}) for point in range(4)
    }


def test_what_would_break_the_bounds_is_refused():
    trees, evidence, weights = random_case(0)
    with pytest.raises(ParameterError, match="below 0"):
        LandmarkSearch(trees, -weights)
    with pytest.raises(ParameterError, match="one tree"):
        Trees(np.array([[1, 0, 2]]), trees.means, trees.precisions)
    with pytest.raises(ParameterError, match="finite"):
        LandmarkSearch(trees, weights)(Evidence(evidence.maps * np.nan, evidence.views))
