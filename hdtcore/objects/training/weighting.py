"""Structure-perceptron learning of an object's weights, and its thresholds."""

from dataclasses import dataclass, replace

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.hdt import Parse
from hdtcore.hdt.problem import ParseProblem
from hdtcore.learning.chance import Rng
from hdtcore.learning.perceptron import fit_perceptron
from hdtcore.objects.dictionaries import classic_terms
from hdtcore.objects.model import ObjectModel
from hdtcore.objects.training.potentials import ClassicProblem
from hdtcore.objects.training.variation import Change, Variations

RECALL = 0.95
"""The share of true parts that each threshold lets through."""

_EPOCHS = 8
_RATE = 0.002
_WINDOWS = 200
_TOLERANCE = 2.5  # cells


@dataclass(frozen=True, slots=True)
class _Window:
    """A problem's input, its true leaves, and the picture's pixels to a cell."""

    x: Floats
    leaves: Floats
    zoom: float


def learn_weights(
    rng: Rng, model: ObjectModel, training: Variations, validation: Variations, change: Change
) -> ObjectModel:
    """Return the model with the averaged weights of the epoch that is best on validation."""
    structure = model.structure
    loose = replace(
        model.pruning, thresholds=dict.fromkeys(structure.names[: structure.leaves], 3.0)
    )
    parsing = ParseProblem(structure.hierarchy, loose, _TOLERANCE, always_present=True)
    classic = (
        ClassicProblem(parsing, structure, model.ratios, model.term_weights != 0)
        if model.bank is None
        else None
    )
    start, lowest = model.hdt_weights, structure.hierarchy.lowest_weights
    if classic:
        start = np.append(start, model.term_weights)
        lowest = np.append(lowest, np.full(model.term_weights.size, -np.inf))

    def inputs(weights: Floats, x: Floats) -> tuple[Floats, Floats]:
        return classic.inputs(weights, x) if classic else (weights, x)

    def error(weights: Floats, windows: list[_Window]) -> float:
        parses = [(parsing.best(*inputs(weights, window.x)), window) for window in windows]
        errors = [
            np.hypot(*(parse.states[: structure.leaves, :2] - window.leaves).T).mean() * window.zoom
            for parse, window in parses
            if parse is not None
        ]
        return float(np.mean(errors)) if errors else 1e6

    fitting = _windows(rng, model, training, change, _WINDOWS)
    checking = _windows(
        rng, model, validation, replace(change, bend=0, transplant=0), _WINDOWS // 2
    )
    truths = [parsing.true_parse(*inputs(start, window.x), window.leaves) for window in fitting]
    examples = [(w.x, truth) for w, truth in zip(fitting, truths, strict=True) if truth is not None]
    if not examples:
        return model
    fit = fit_perceptron(
        classic or parsing, examples, start, epochs=_EPOCHS, rate=_RATE, lowest=lowest
    )
    epochs = [(start, start), *fit.by_epoch]
    history = np.array(
        [
            [error(weights, windows) for windows in (fitting[:50], checking) for weights in both]
            for both in epochs
        ]
    )
    best = epochs[int(history[:, 2].argmin())][0]
    parses = [parsing.true_parse(*inputs(best, window.x), window.leaves) for window in checking]
    hdt_weights, term_weights = classic.split(best) if classic else (best, model.term_weights)
    model = replace(model, hdt_weights=hdt_weights, term_weights=term_weights, history=history)
    return replace(model, thresholds=_thresholds(model, [parse for parse in parses if parse]))


def _windows(
    rng: Rng, model: ObjectModel, variations: Variations, change: Change, count: int
) -> list[_Window]:
    windows, prior = [], model.priors[0].astype(np.float32)
    for index in range(count):
        specimen = variations.specimens[index % len(variations.specimens)]
        variant = variations(rng, change, specimen)
        if model.bank is None:
            x = classic_terms(variant.pixels, prior)[0]
        else:
            x = model.dictionary(variant.pixels, prior).maps
        windows.append(_Window(x, variant.leaves, specimen.place.zoom))
    return windows


def _thresholds(model: ObjectModel, parses: list[Parse]) -> Floats:
    """Return energies that keep RECALL of the true leaves and of their parents.

    Either may be missing from a parse. The higher parts are few, and losing one loses much.
    """
    structure, thresholds = model.structure, model.thresholds.copy()
    owners = [name.split(":")[0].rstrip("ab") for name in structure.hierarchy.weight_names]
    for part, level in enumerate(structure.levels[:-1]):
        names = [structure.names[index] for index in (part, *structure.children[part])]
        weights = model.hdt_weights * np.isin(owners, names)
        energies = [p.features @ weights for p in parses if p.found[structure.nodes[part]]]
        if level < 2 and energies:
            thresholds[part] = np.quantile(energies, RECALL)
    return thresholds
