"""The learners, on a problem small enough to solve another way."""

import itertools

import numpy as np
import pytest

from hdtcore.learning.logistic import fit_logistic
from hdtcore.learning.perceptron import fit_perceptron
from hdtcore.learning.svm import fit_svm
from hdtcore.plates.problem import TilingProblem


class Sign:
    """Two classes, -1 and 1, with features y x / 2: the ordinary linear classifier."""

    def features(self, x, y):
        return y * x / 2

    def loss(self, truth, y):
        return float(truth != y)

    def best(self, weights, x):
        return 1 if weights @ x > 0 else -1

    def most_violating(self, weights, x, truth):
        return max(
            (truth, -truth), key=lambda y: weights @ self.features(x, y) + self.loss(truth, y)
        )


def noisy_examples(count=40):
    rng = np.random.default_rng(0)
    return [(rng.normal((y, 0.5 * y), 1.2), y) for y in rng.choice([-1, 1], count)]


@pytest.mark.parametrize("prior", [(0.0, 0.0), (-1.0, 2.0)])
def test_the_svm_reaches_the_minimum_that_a_grid_finds(prior):
    examples, prior = noisy_examples(), np.array(prior)
    signed = np.array([y * x for x, y in examples])

    def objective(weights):
        return 0.25 * np.sum((weights - prior) ** 2, -1) + np.maximum(
            0, 1 - weights @ signed.T
        ).mean(-1)

    fit = fit_svm(Sign(), examples, prior, regularisation=0.5, epochs=100)

    grid = np.array(list(itertools.product(np.linspace(-2, 2, 201), repeat=2)))
    assert objective(fit.weights) <= objective(grid).min() + 1e-4
    assert fit.gaps[-1] < 1e-3 < fit.gaps[0]


def test_the_average_is_over_every_step():
    fit = fit_perceptron(Sign(), [(np.array([1.0]), 1)], np.array([-1.5]), epochs=4)

    assert fit.plain == pytest.approx([0.5])
    assert fit.averaged == pytest.approx([(-0.5 + 0.5 + 0.5 + 0.5) / 4])
    assert fit.losses == [1, 1, 0, 0]


def test_weights_stay_above_their_bounds():
    fit = fit_perceptron(Sign(), noisy_examples(), np.zeros(2), lowest=np.array([-np.inf, 5.0]))

    assert fit.plain[1] >= 5


@pytest.mark.parametrize("learner", ["perceptron", "svm"])
def test_both_learners_recover_templates_that_read_unseen_lines(learner):
    rng, problem = np.random.default_rng(1), TilingProblem(10)
    templates = rng.normal(size=(10, 12))
    truths = [problem.best(rng.normal(size=100), np.eye(10)) for _ in range(120)]
    examples = [(templates[y] + rng.normal(0, 0.2, (10, 12)), y) for y in truths]

    if learner == "svm":
        weights = fit_svm(problem, examples[:80], np.zeros(120), regularisation=0.1).weights
    else:
        weights = fit_perceptron(problem, examples[:80], np.zeros(120)).averaged

    assert np.mean([problem.loss(y, problem.best(weights, x)) for x, y in examples[80:]]) < 0.02


def test_logistic_regression_recovers_the_true_weights():
    rng = np.random.default_rng(2)
    cues, truth = rng.normal(size=(20000, 3)), np.array([1.5, -0.7, 0.0])
    outcomes = rng.random(len(cues)) < 1 / (1 + np.exp(-cues @ truth))

    assert fit_logistic(cues, outcomes.astype(float)) == pytest.approx(truth, abs=0.06)
