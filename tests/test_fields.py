import dataclasses
import itertools

import cv2
import numpy as np
import pytest

from hdtcore.errors import ParameterError
from hdtcore.fields.gaussians import fit_gaussians
from hdtcore.fields.grids import gather, likeliest, one_hot, scatter, softmax, star_offsets
from hdtcore.fields.homogeneous import NEAREST, Field, potts
from hdtcore.fields.meanfield import mean_field
from hdtcore.fields.network import Network, fit_network, network_loss
from hdtcore.fields.sampling import gibbs_sweeps
from hdtcore.fields.shape_learning import learn_shapes, resample, statistics
from hdtcore.fields.shapes import ShapeField, foreground_chances
from hdtcore.fields.supervised import (
    Example,
    learn_by_pseudo_likelihood,
    learn_through_mean_field,
    marginal_loss,
    pseudo_likelihood_loss,
)
from hdtcore.fields.unsupervised import (
    cluster,
    learn_appearance,
    learn_field_and_appearance,
    likelihood_gradient,
)

TINY = (2, 3)
OFFSETS = np.array([(0, 1), (1, 0), (1, -1), (0, 2)])
LABELLINGS = np.array(list(itertools.product(range(3), repeat=6))).reshape(-1, *TINY)
SIGNS = np.array(list(itertools.product((-1.0, 1.0), repeat=6))).reshape(-1, *TINY)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_field(rng, strength):
    return Field(OFFSETS, rng.normal(0, strength, (4, 3, 3)), rng.normal(0, 0.3, 3))


def edges(offsets):
    """Yield each edge of the tiny grid as its offset's index and its two sites."""
    for (edge, offset), site in itertools.product(enumerate(offsets), np.ndindex(TINY)):
        if (other := tuple(site + offset)) in set(np.ndindex(TINY)):
            yield edge, site, other


def log_weights(field, unaries):
    """Return the unnormalised log-chance of every labelling, straight from the definition."""
    at = {site: LABELLINGS[:, *site] for site in np.ndindex(TINY)}
    own = sum(unaries[labels, *site] + field.biases[labels] for site, labels in at.items())
    return own + sum(field.potentials[e, at[i], at[j]] for e, i, j in edges(field.offsets))


def normalised(logs):
    return np.exp(logs - np.logaddexp.reduce(logs))


def exact_marginals(field, unaries):
    return np.einsum("n,knrc->krc", normalised(log_weights(field, unaries)), one_hot(LABELLINGS, 3))


def slopes(function, values, step=1e-2):
    """Return a function's gradient by central differences."""
    nudges = step * np.eye(values.size).reshape(-1, *values.shape)
    rises = [function(values + nudge) - function(values - nudge) for nudge in nudges]
    return np.reshape(rises, values.shape) / (2 * step)


def assert_gradient(function, field, gradient, tolerance):
    offsets, potentials, biases = field.offsets, field.potentials, field.biases
    by_potentials = slopes(lambda moved: function(Field(offsets, moved, biases)), potentials)
    by_biases = slopes(lambda moved: function(Field(offsets, potentials, moved)), biases)
    assert np.abs(by_potentials).max() > 5 * tolerance
    assert gradient[0] == pytest.approx(by_potentials, abs=tolerance)
    assert gradient[1] == pytest.approx(by_biases, abs=tolerance)


def interactions(potentials):
    """Remove what biases can stand in for, which no data tell apart."""
    centred = potentials - potentials.mean(1, keepdims=True)
    return centred - centred.mean(2, keepdims=True)


def draw(field, rng, count, side=40):
    blank = np.zeros((len(field.biases), side, side))
    starts = rng.integers(len(blank), size=(count, side, side))
    return np.array([gibbs_sweeps(field, blank, start, rng, sweeps=60) for start in starts])


def noisy(labels, rng, noise):
    """Return two features, whose means are a label's corner of a triangle."""
    corners = np.array([[0.0, 1, 0], [0, 0, 1]])
    return (corners[:, labels] + rng.normal(0, noise, (2, *labels.shape))).swapaxes(0, 1)


def test_gather_and_scatter_agree_with_indexing_even_beyond_the_grid(rng):
    offsets = np.array([*star_offsets((1, 2)), *-star_offsets((1, 3)), (0, 0), (-9, 1), (1, 9)])
    maps, back = rng.random((1, *TINY)), rng.random((len(offsets), *TINY))
    wanted = np.zeros_like(back)
    for edge, site, other in edges(offsets):
        wanted[edge, *site] = maps[0, *other]
    assert gather(maps, offsets).reshape(back.shape) == pytest.approx(wanted)
    assert np.vdot(scatter(back, offsets), maps) == pytest.approx(np.vdot(back, wanted))
    assert (likeliest(back) == back.argmax(0)).all()


def test_potts_charges_for_each_pair_that_differs():
    cuts = sum((np.diff(LABELLINGS, axis=axis) != 0).sum((1, 2)) for axis in (1, 2))
    assert log_weights(potts(3, 0.7), np.zeros((3, *TINY))) == pytest.approx(-0.7 * cuts)


@pytest.mark.parametrize("is_potts", [True, False])
def test_mean_field_is_near_the_enumerated_marginals(rng, is_potts):
    field, unaries = (
        potts(3, 0.4) if is_potts else random_field(rng, 0.2),
        rng.normal(size=(3, *TINY)),
    )
    exact = exact_marginals(field, unaries)
    error = np.abs(mean_field(field, unaries, sweeps=30) - exact).max()
    assert error < min(0.025, np.abs(softmax(unaries) - exact).max() / 4)


def test_mean_field_ends_at_the_fixed_point_of_the_enumerated_energy(rng):
    field, unaries = random_field(rng, 0.7), rng.normal(size=(3, *TINY))
    beliefs, maps = mean_field(field, unaries, sweeps=200), one_hot(LABELLINGS, 3)
    chances = np.einsum("krc,knrc->nrc", beliefs, maps).prod((1, 2))
    expected = np.einsum("n,knrc->krc", chances * log_weights(field, unaries), maps) / beliefs
    assert beliefs == pytest.approx(softmax(expected), abs=1e-3)


def test_gibbs_chains_give_the_enumerated_marginals_and_likelihood_gradient(rng):
    field, unaries = random_field(rng, 0.5), rng.normal(0, 1.5, (3, *TINY))
    posterior = prior = LABELLINGS[0]
    samples, gradients = [], []
    for _ in range(4000):
        posterior = gibbs_sweeps(field, unaries, posterior, rng, sweeps=2)
        prior = gibbs_sweeps(field, 0 * unaries, prior, rng, sweeps=2)
        samples.append(posterior)
        gradients.append(likelihood_gradient(field, posterior, prior))
    marginals = one_hot(np.array(samples), 3).mean(1)
    assert marginals == pytest.approx(exact_marginals(field, unaries), abs=0.03)

    def loss(moved):
        alone, given = (np.logaddexp.reduce(log_weights(moved, w * unaries)) for w in (0, 1))
        return (alone - given) / 6

    assert_gradient(loss, field, [np.mean(part, 0) for part in zip(*gradients, strict=True)], 0.015)


def test_pseudo_likelihood_is_that_of_the_enumerated_conditionals(rng):
    field, unaries, index = random_field(rng, 0.7), rng.normal(size=(3, *TINY)), 412
    differs = LABELLINGS[index] != LABELLINGS
    rivals = [differs.sum((1, 2)) == differs[:, *site] for site in np.ndindex(TINY)]

    def exact(moved):
        logs = log_weights(moved, unaries)
        return np.mean([np.logaddexp.reduce(logs[chosen]) - logs[index] for chosen in rivals])

    loss, gradient = pseudo_likelihood_loss(field, Example(unaries, one_hot(LABELLINGS[index], 3)))
    assert loss == pytest.approx(exact(field), abs=1e-5)
    assert_gradient(exact, field, gradient, 1e-4)


def test_the_marginal_loss_has_the_gradient_of_mean_field_and_skips_unlabelled_sites(rng):
    field, unaries = random_field(rng, 0.7), rng.normal(size=(3, *TINY))
    truth = one_hot(np.array([[0, 2, 255], [1, 1, 0]]), 3)

    def loss(field, unaries):
        return -np.vdot(truth, np.log(mean_field(field, unaries))) / 5

    _, gradient, in_unaries = marginal_loss(field, Example(unaries, truth))
    assert_gradient(lambda moved: loss(moved, unaries), field, gradient, 1e-3)
    assert in_unaries == pytest.approx(slopes(lambda moved: loss(field, moved), unaries), abs=1e-3)


def test_learning_through_mean_field_beats_the_best_rule_for_a_site_alone(rng):
    labels = draw(potts(3, 1.0), rng, 6)
    features, truths = noisy(labels, rng, 0.7), one_hot(labels, 3).swapaxes(0, 1)
    pictures = itertools.cycle(zip(features[1:], truths[1:], strict=True))
    field, network = learn_through_mean_field(
        potts(3, 0), Network((np.zeros((3, 3)),)), pictures, steps=200, rate=0.03, network_rate=0.05
    )
    alone = likeliest(fit_gaussians(features[0], truths[0]).unaries(features[0]))
    whole = likeliest(mean_field(field, network.unaries(features[0])))
    assert (whole == labels[0]).mean() > (alone == labels[0]).mean() + 0.08


def test_pseudo_likelihood_recovers_the_potentials_of_a_sampled_field(rng):
    field = Field(OFFSETS, interactions(rng.normal(0, 0.5, (4, 3, 3))), np.zeros(3))
    truths = [one_hot(labels, 3) for labels in draw(field, rng, 16)]
    examples = [Example(0 * truth, truth) for truth in truths]
    learned = learn_by_pseudo_likelihood(
        potts(3, 0, OFFSETS),
        itertools.cycle(examples),
        steps=500,
        rate=0.03,
    )
    assert interactions(learned.potentials) == pytest.approx(field.potentials, abs=0.06)


def test_supervised_gaussians_are_the_sample_moments(rng):
    labels = rng.integers(2, size=(1, 60, 60))
    features = noisy(labels, rng, 0.5)[0]
    fitted = fit_gaussians(features, one_hot(labels[0], 2))
    assert fitted.means == pytest.approx(np.array([[0, 0], [1, 0]]), abs=0.04)
    assert fitted.whiteners == pytest.approx(np.tile(2 * np.eye(2), (2, 1, 1)), abs=0.12)


def in_order(appearance):
    return np.argsort(appearance.means @ [1, 2])


def test_em_under_potts_recovers_the_appearance_and_beats_it_alone(rng):
    labels = draw(potts(3, 0.95), rng, 6)
    features = noisy(labels, rng, 0.45)
    fitted = learn_appearance(potts(3, 0.95), cluster(features, 3, rng), features, rounds=15)
    order = in_order(fitted)
    assert fitted.means[order] == pytest.approx(np.array([[0, 0], [1, 0], [0, 1]]), abs=0.06)
    unaries = fitted.unaries(features[0])[order]
    alone, whole = (likeliest(maps) for maps in (unaries, mean_field(potts(3, 0.95), unaries)))
    assert (whole == labels[0]).mean() > (alone == labels[0]).mean() + 0.04


def test_em_recovers_the_potentials_of_a_hidden_field(rng):
    field = Field(OFFSETS, interactions(rng.normal(0, 0.4, (4, 3, 3))), np.zeros(3))
    features = noisy(draw(field, rng, 12), rng, 0.3)
    learned, appearance = learn_field_and_appearance(
        potts(3, 0, OFFSETS), cluster(features, 3, rng), features, rng, steps=600, rate=0.015
    )
    order = in_order(appearance)
    potentials = interactions(learned.potentials[:, order][:, :, order])
    assert potentials == pytest.approx(field.potentials, abs=0.1)


def test_the_network_has_the_right_gradient_and_learns_what_no_line_can(rng):
    features = rng.normal(5, 3, (2000, 2)).astype(np.float32)
    labels = ((features - 5).prod(1) > 0).astype(int)
    low, high = rng.normal(0, 0.2, (4, 3)), rng.normal(size=(2, 5))
    batch = features[:20].T, one_hot(labels[:20], 2)
    wanted = slopes(lambda moved: network_loss(Network((moved, high)), *batch)[0], low, 1e-6)
    assert network_loss(Network((low, high)), *batch)[1][0] == pytest.approx(wanted, abs=1e-4)
    network = fit_network(features, one_hot(labels, 2).T, rng, hidden=(16, 8), steps=600)
    assert (likeliest(network.unaries(features.T[:, None]))[0] == labels).mean() > 0.95


def random_shapes(rng, strength):
    return ShapeField(
        np.array([(0, 0), *NEAREST]), rng.normal(0, strength, (3, 3)), rng.normal(size=3), 0.2
    )


def shape_log_weights(field):
    """Return the unnormalised log-chance of every mask, by enumerating the states as well."""
    logs = field.state_biases[LABELLINGS].sum((1, 2))[:, None] + field.bias * SIGNS.sum((1, 2))
    for edge, site, other in edges(field.offsets):
        logs += np.outer(field.filters[LABELLINGS[:, *site], edge], SIGNS[:, *other])
    return np.logaddexp.reduce(logs)


def test_the_shape_posterior_is_near_the_enumerated_one(rng):
    field, log_odds = random_shapes(rng, 0.3), rng.normal(size=TINY)
    chances = normalised(shape_log_weights(field) + ((SIGNS > 0) * log_odds).sum((1, 2)))
    exact = np.tensordot(chances, SIGNS > 0, 1)
    assert foreground_chances(field, log_odds) == pytest.approx(exact, abs=0.025)
    assert np.abs(1 / (1 + np.exp(-log_odds)) - exact).max() > 0.08


def test_shape_statistics_are_the_gradient_of_the_enumerated_weight(rng):
    field, index = random_shapes(rng, 0.8), 22

    def weight(**changes):
        return shape_log_weights(dataclasses.replace(field, **changes))[index] / 6

    filters, state_biases, bias = statistics(field, SIGNS[index])
    assert filters == pytest.approx(slopes(lambda f: weight(filters=f), field.filters), abs=1e-4)
    wanted = slopes(lambda moved: weight(state_biases=moved), field.state_biases)
    assert state_biases == pytest.approx(wanted, abs=1e-4)
    assert bias == pytest.approx(weight(bias=1.0) - weight(bias=0.0))


def test_the_shape_chain_visits_masks_as_often_as_enumeration_says(rng):
    field, signs, visits = random_shapes(rng, 0.6), SIGNS[0], np.zeros(len(SIGNS))
    for _ in range(6000):
        signs = resample(field, signs, rng)
        visits += (signs == SIGNS).all((1, 2)) / 6000
    assert visits == pytest.approx(normalised(shape_log_weights(field)), abs=0.02)


def test_learned_shapes_clean_a_noisy_mask(rng):
    def ellipse():
        outline = (24, 24), tuple(rng.uniform(18, 40, 2)), rng.uniform(0, 180)
        return cv2.ellipse(np.zeros((48, 48), np.uint8), outline, 1, -1) > 0

    field = learn_shapes([ellipse() for _ in range(10)], states=8, reach=2, steps=400)
    mask = ellipse()
    log_odds = 2 * rng.normal(2.0 * mask - 1, 1)
    log_odds[0, 0] = np.inf
    found = foreground_chances(field, log_odds) > 0.5
    assert found[0, 0]
    assert (found != mask).mean() < ((log_odds > 0) != mask).mean() / 5


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: Field(np.array([(0, 0)]), np.zeros((1, 2, 2)), np.zeros(2)),
        lambda rng: Field(NEAREST, np.zeros((1, 2, 2)), np.zeros(2)),
        lambda rng: mean_field(potts(2, 1), np.zeros((3, *TINY))),
        lambda rng: mean_field(potts(2, 1), np.full((2, *TINY), np.nan)),
        lambda rng: gibbs_sweeps(potts(2, 1), np.zeros((2, *TINY)), np.full(TINY, 2), rng),
        lambda rng: learn_by_pseudo_likelihood(
            potts(2, 1), [Example(SIGNS[:2], SIGNS[:3])], steps=1, rate=1
        ),
        lambda rng: learn_shapes([np.zeros(TINY, bool)]),
        lambda rng: foreground_chances(random_shapes(rng, 1), np.full(TINY, np.nan)),
    ],
)
def test_bad_arguments_are_refused(rng, call):
    with pytest.raises(ParameterError, match="expected"):
        call(rng)
