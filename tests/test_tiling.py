"""The plate head's dynamic programme, against enumeration."""

import numpy as np
import pytest

from hdtcore import ParameterError
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS
from hdtcore.plates.automaton import fitting_tilings
from hdtcore.plates.formats import formats_for
from hdtcore.plates.problem import TilingProblem
from hdtcore.plates.sums import Sums
from hdtcore.plates.tiling import GAP, TEMPLATE_COLUMNS, UNLABELLED, best_tilings, restrict


def every_tiling(columns, characters=3):
    """Yield (text, the template column over each column)."""
    if columns == 0:
        yield "", []
        return
    for text, covering in every_tiling(columns - 1):
        yield text, [*covering, 0]
    for width in range(2, columns + 1):
        for text, covering in every_tiling(columns - width):
            for character in range(characters):
                first = 1 + 3 * character
                yield (
                    text + ALPHABET[character],
                    [*covering, first, *[first + 1] * (width - 2), first + 2],
                )


def random_case(seed):
    columns = 2 + seed % 6
    potentials = np.random.default_rng(seed).normal(0, 2, (columns, 10))
    tilings = [(text, np.array(covering)) for text, covering in every_tiling(columns)]
    return potentials, [(potentials[range(columns), y].sum(), text, y) for text, y in tilings]


@pytest.mark.parametrize("seed", range(18))
def test_the_best_texts_equal_brute_force(seed):
    potentials, tilings = random_case(seed)
    best_by_text = {}
    for score, text, covering in sorted(tilings, key=lambda tiling: -tiling[0]):
        best_by_text.setdefault(text, (score, covering))

    found = best_tilings(potentials, 6)

    assert [tiling.text for tiling in found] == list(best_by_text)[:6]
    for tiling in found:
        assert tiling.score == pytest.approx(best_by_text[tiling.text][0])
        assert list(tiling.template_columns(len(potentials))) == list(best_by_text[tiling.text][1])


@pytest.mark.parametrize("seed", range(18))
def test_a_margin_leaves_out_exactly_the_texts_beyond_it(seed):
    potentials, _ = random_case(seed)
    every = best_tilings(potentials, 6)
    near = [tiling.text for tiling in every if tiling.score > every[0].score - 1.5]

    assert [tiling.text for tiling in best_tilings(potentials, 6, within=1.5)] == near


@pytest.mark.parametrize("seed", range(24))
def test_the_best_tiling_of_each_format_equals_brute_force(seed):
    potentials, tilings = random_case(seed)
    patterns = [
        "1",
        "?{2}",
        "0{0,2}[12]",
        "[01]2{0,1}1{0,1}",
        "2{0,1}0{0,1}#1",
        "#{4}",
        "@",
        "[2A]0",
    ]
    formats = formats_for(patterns=patterns)
    fitting = ([tiling for tiling in tilings if each.fits(tiling[1])] for each in formats)
    expected = [max(some, key=lambda tiling: tiling[0]) for some in fitting if some]

    found = fitting_tilings(potentials, formats)

    for tiling, (score, text, covering) in zip(found, expected, strict=True):
        assert (tiling.text, tiling.score) == (text, pytest.approx(score))
        assert list(tiling.template_columns(len(potentials))) == list(covering)
    assert fitting_tilings(potentials, formats, floor=0) == [t for t in found if t.score > 0]
    assert fitting_tilings(potentials, ()) == []


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("text", [None, "", "1", "00", "201"])
def test_sums_and_marginals_equal_brute_force(seed, text):
    potentials, tilings = random_case(seed)
    masses = np.zeros(potentials.shape)
    for score, spelt, covering in tilings:
        masses[range(len(covering)), covering] += np.exp(score) * (text in (None, spelt))

    sums = Sums(potentials)
    log_sum, marginals = sums.marginals(text)

    assert np.exp(log_sum) == pytest.approx(masses[0].sum())
    assert marginals * np.exp(log_sum) == pytest.approx(masses)
    if text is not None:
        total = sum(np.exp(score) for score, _, _ in tilings)
        assert sums.probability(text) == pytest.approx(masses[0].sum() / total)


def test_a_given_text_is_placed_and_scored_unless_it_cannot_fit():
    potentials = np.zeros((6, 10))
    potentials[:, 0] = 5
    potentials[[1, 2, 4, 5], [4, 6, 1, 3]] = 4

    tiling = Sums(potentials).tiling("10")

    assert (tiling.segments.tolist(), tiling.score) == ([[1, 1, 3], [0, 4, 6]], 26)
    assert Sums(potentials).tiling("1010") is None


@pytest.mark.parametrize("seed", range(10))
def test_scores_are_weights_times_features_and_the_column_loss_is_searched_exactly(seed):
    rng, problem = np.random.default_rng(seed), TilingProblem(10)
    x, weights = rng.normal(size=(6, 4)), rng.normal(0, 0.1, 40)
    coverings = [np.array(covering) for _, covering in every_tiling(6)]
    truth = coverings[rng.integers(len(coverings))]

    def score(y):
        return weights @ problem.features(x, y)

    def violation(y):
        return score(y) + problem.loss(truth, y)

    assert best_tilings(problem.potentials(weights, x))[0].score == pytest.approx(
        score(problem.best(weights, x))
    )
    assert violation(problem.most_violating(weights, x, truth)) == pytest.approx(
        max(map(violation, coverings))
    )


def test_the_loss_counts_columns_under_the_wrong_character():
    assert TilingProblem().loss(np.array([1, 2, 3, 0, 0]), np.array([1, 3, 4, 6, 0])) == 2 / 5


def test_labels_steer_the_tiling():
    labels = np.array([GAP, 2, 2, UNLABELLED, GAP, 0, 0])

    assert best_tilings(restrict(random_case(5)[0], labels))[0].text == "20"


def test_a_character_shares_its_probability_with_an_equal_rival():
    potentials = np.full((2, 10), -20.0)
    potentials[:, 1:7] = 0

    assert Sums(potentials).character_probabilities(best_tilings(potentials)[0]) == pytest.approx(
        [0.5]
    )


def test_a_text_never_exceeds_the_longest():
    potentials = np.zeros((64, TEMPLATE_COLUMNS))
    potentials[:, [-3, -1]] = 1

    assert best_tilings(potentials)[0].text == "Z" * MAX_CHARACTERS


@pytest.mark.parametrize(
    "potentials", [np.zeros(4), np.zeros((0, 4)), np.zeros((3, 5)), np.full((3, 4), np.inf)]
)
def test_faulty_potentials_are_refused(potentials):
    with pytest.raises(ParameterError, match="potentials"):
        best_tilings(potentials)
