"""What is fitted after the filters: shapes, the structured learners' weights, and calibration."""

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces.aligner import split_maps
from hdtcore.faces.channels import FIRST_CELL, LANDMARK_STRIDE, PART_STRIDE, leaf_means
from hdtcore.faces.finder import PRUNING, default_weights, face_hierarchy
from hdtcore.faces.markup import VIEWS, framing
from hdtcore.faces.maxsum import Evidence, Placement
from hdtcore.faces.model import Cues
from hdtcore.faces.parser import FaceParser
from hdtcore.faces.problem import LandmarkProblem
from hdtcore.faces.training.corpus import Corpus
from hdtcore.faces.training.finder_nets import face_window
from hdtcore.faces.training.landmark_net import face_crop
from hdtcore.faces.training.samples import ViewSampler
from hdtcore.faces.trees import Trees, learn_trees
from hdtcore.faces.windows import FaceCrop, FaceWindow
from hdtcore.features.filterbank import CELL_ORIGIN, FilterBank
from hdtcore.geometry import as_complex, as_points
from hdtcore.hdt import Parse
from hdtcore.hdt.problem import ParseProblem
from hdtcore.learning.chance import Rng, between, log_between
from hdtcore.learning.logistic import fit_logistic
from hdtcore.learning.perceptron import fit_perceptron
from hdtcore.learning.svm import fit_svm
from hdtcore.parsers import Hints

_REGULARISATIONS = (1.0, 1e-2, 1e-4, 1e-5)
_FEWEST_OF_A_VIEW = 20


def learn_shapes(rng: Rng, corpus: Corpus) -> tuple[Floats, Trees]:
    """Return each view's layout of leaves and tree of landmarks."""
    shapes = []
    for portrait in corpus.train.portraits:
        x, y, size, angle = framing(portrait.points)
        shapes.append((as_complex(portrait.points) - complex(x, y)) * np.exp(-1j * angle) / size)
    views = np.array([portrait.view for portrait in corpus.train.portraits])
    layouts, crops = [], []
    for view in range(len(VIEWS)):
        # Where the data has too few faces in a view, the nearest views lend theirs.
        count = max(_FEWEST_OF_A_VIEW, int((views == view).sum()))
        own = np.array(shapes)[np.argsort(np.abs(views - view), kind="stable")[:count]]
        layouts.append(leaf_means(as_points(own.mean(0))))
        askew = np.exp(rng.normal(0, 0.065, len(own)) + 1j * rng.normal(0, 0.12, len(own)))
        crops.append(as_points(own * askew[:, None]) * FaceCrop.OBJECT_SIZE / LANDMARK_STRIDE)
    return np.array(layouts), learn_trees(crops)


def learn_hdt_weights(
    rng: Rng, parts: FilterBank, layouts: Floats, sampler: ViewSampler, count: int
) -> Floats:
    """Return the averaged perceptron's weights, from `count` windows with a face or without."""
    hierarchy = face_hierarchy(layouts)
    problem, start = ParseProblem(hierarchy, PRUNING, tolerance=0.8), default_weights(hierarchy)
    examples: list[tuple[Floats, Parse | None]] = []
    for index in range(count):
        clutter = (rng, FaceWindow.SHAPE, FaceWindow.OBJECT_SIZE)
        view = face_window(rng, sampler) if index % 3 else sampler.clutter(*clutter)
        maps = parts(view.image[None])[0]
        if not view.faces:
            examples.append((maps, None))
        elif view.portrait is not None:
            points = (leaf_means(view.portrait.points) - CELL_ORIGIN) / PART_STRIDE
            if truth := problem.true_parse(start, maps, points):
                examples.append((maps, truth))
    lowest = hierarchy.lowest_weights
    return fit_perceptron(problem, examples, start, epochs=3, rate=0.003, lowest=lowest).averaged


def learn_tree_weights(
    rng: Rng, landmarks: FilterBank, trees: Trees, sampler: ViewSampler, count: int
) -> Floats:
    """Return the structured SVM's weights. A third of the crops choose the regularisation."""
    problem = LandmarkProblem(trees)
    examples: list[tuple[Evidence, Placement]] = []
    for _ in range(count):
        portrait = face_crop(rng, sampler).portrait
        assert portrait is not None
        evidence, _ = split_maps(landmarks(portrait.image[None])[0])
        points = (portrait.points - FIRST_CELL) / LANDMARK_STRIDE
        examples.append((evidence, problem.truth(evidence, portrait.view, points)))
    checking, fitting = examples[: count // 3], examples[count // 3 :]
    prior, lowest = trees.default_weights.ravel(), trees.lowest_weights.ravel()
    fits = [
        fit_svm(problem, fitting, prior, regularisation=value, lowest=lowest, epochs=2).weights
        for value in _REGULARISATIONS
    ]
    best = min(
        fits, key=lambda fit: sum(problem.loss(y, problem.best(fit, x)) for x, y in checking)
    )
    return best.reshape(len(VIEWS), -1)


def calibrate(rng: Rng, parser: FaceParser, sampler: ViewSampler, count: int) -> Floats:
    """Return the logistic weights for presence, from the whole parser on `count` pictures."""
    shape, rows = (256, 256), []
    for index in range(count):
        if index % 8:
            view = sampler.clutter(rng, shape, 55)
        else:
            size, roll = log_between(rng, 26, 120), between(rng, -0.8, 0.8)
            view = sampler.portrait(rng, shape, (128, 128), size, roll)
        for find in parser.finds(view.image, Hints(), []):
            is_face = any(map(find.aligned.crop.touches, view.faces))
            if is_face or view.portrait is None:
                rows.append((*find.cues, is_face))
    table = np.array(rows, np.float64).reshape(-1, len(Cues._fields) + 1)
    return fit_logistic(table[:, :-1], table[:, -1])
