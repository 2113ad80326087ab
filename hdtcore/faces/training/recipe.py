"""The face model's training from start to finish: seeded, in stages, and resumable."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np

from hdtcore.faces.aligner import Aligner
from hdtcore.faces.habits import HABITS_SHAPE
from hdtcore.faces.model import Cues, FaceModel
from hdtcore.faces.parser import FaceParser
from hdtcore.faces.training import weighting
from hdtcore.faces.training.corpus import Corpus, load_corpus
from hdtcore.faces.training.finder_nets import (
    ROOT_SHAPE,
    false_windows,
    parts_batch,
    parts_net,
    root_batch,
    root_net,
)
from hdtcore.faces.training.labellers import learn_habits
from hdtcore.faces.training.landmark_net import LandmarkNet, face_crop, landmark_loss
from hdtcore.faces.training.samples import ViewSampler
from hdtcore.faces.training.solid import SOLID_SHAPE
from hdtcore.faces.windows import FaceCrop, FaceWindow
from hdtcore.features.filterbank import FilterBank
from hdtcore.learning.descent import Schedule, to_onnx
from hdtcore.learning.parts_bank import parts_loss
from hdtcore.learning.quantising import to_int8
from hdtcore.learning.root_bank import root_loss
from hdtcore.learning.stages import Training
from hdtcore.models.archive import read_archive

_ROOT = Schedule("root", 4000, 8e-3, 2e-3)
_ROOT_SETTLED = Schedule("root-settled", 30000, 5e-3, 5e-5)
_PARTS = Schedule("parts", 20000, 6e-3, 5e-5)
_LANDMARKS = Schedule("landmarks", 18000, 5e-3, 2.5e-3)
_LANDMARKS_SETTLED = Schedule("landmarks-settled", 17000, 2e-3, 1e-5)


def train_faces(training: Training, data: Path, out: Path) -> None:
    """Train a model on `landmarks/train` and `scenes/train` under `data`, and write it to `out`."""
    nets = _Nets(training)
    with training.step("loading"):
        corpus = load_corpus(
            data, lambda: (training.start or read_archive("faces")).array("solid", SOLID_SHAPE)
        )
    _train_filters(training, nets, corpus)
    model = _fit_held_out(training, nets, corpus)
    model.save(out, extras={**training.states(), "solid": corpus.solid})


class _Nets:
    def __init__(self, training: Training) -> None:
        self.root = training.net("root", root_net)
        self.parts = training.net("parts", parts_net)
        self.landmarks = training.net("landmarks", LandmarkNet)

    def root_graph(self) -> bytes:
        return to_onnx(self.root, ROOT_SHAPE, any_size=True)


def _train_filters(training: Training, nets: _Nets, corpus: Corpus) -> None:
    root, parts, landmarks = nets.root, nets.parts, nets.landmarks
    views = ViewSampler(corpus.train)
    training.first_stage(_ROOT, root, lambda rng: root_loss(root, root_batch(rng, views, [])))
    with training.step("finding hard negatives"):
        hard = false_windows(corpus.train, FilterBank(nets.root_graph()), threshold=-2.0)
    training.stage(_ROOT_SETTLED, root, lambda rng: root_loss(root, root_batch(rng, views, hard)))
    with training.step("finding harder negatives"):
        harder = false_windows(corpus.train, FilterBank(nets.root_graph()), threshold=-2.0)
    training.stage(_PARTS, parts, lambda rng: parts_loss(parts, parts_batch(rng, views, harder)))
    aligning = functools.partial(landmark_loss, landmarks, views)
    training.first_stage(_LANDMARKS, landmarks, functools.partial(aligning, []))
    training.stage(_LANDMARKS_SETTLED, landmarks, functools.partial(aligning, harder))


def _fit_held_out(training: Training, nets: _Nets, corpus: Corpus) -> FaceModel:
    """Fit what must not see the filters' own training data, on which they are too sure."""
    rng = np.random.default_rng([training.seed, 1])
    count, views = training.samples(3000), ViewSampler(corpus.held_out)
    layouts, trees = weighting.learn_shapes(rng, corpus)
    with training.step("quantising"):
        seen = ViewSampler(corpus.train)
        root = to_int8(nets.root_graph(), [own.image for own in root_batch(rng, seen, [])])
        parts = to_onnx(nets.parts, FaceWindow.SHAPE)
        parts = to_int8(parts, [own.image for own in parts_batch(rng, seen, [])])
        landmarks = to_onnx(nets.landmarks, FaceCrop.SHAPE)
        landmarks = to_int8(landmarks, [face_crop(rng, seen).image for _ in range(64)])
    with training.step("perceptron"):
        hdt_weights = weighting.learn_hdt_weights(rng, FilterBank(parts), layouts, views, count)
    with training.step("structured SVM"):
        tree_weights = weighting.learn_tree_weights(rng, FilterBank(landmarks), trees, views, count)
    with training.step("calibration"):
        aligner = Aligner(landmarks, trees, tree_weights, np.zeros(HABITS_SHAPE))
        habits = learn_habits(rng, aligner, corpus.train.portraits[::2])
        unset = np.zeros(len(Cues._fields))
        model = FaceModel(
            root, parts, landmarks, layouts, hdt_weights, trees, tree_weights, habits, unset
        )
        presence = weighting.calibrate(rng, FaceParser(model), views, 2 * count)
    return replace(model, presence=presence)
