"""The plate model's training from start to finish: seeded, in stages, and resumable."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hdtcore.arrays import Floats
from hdtcore.features.filterbank import FilterBank
from hdtcore.learning.descent import Schedule, to_onnx
from hdtcore.learning.folding import fold_stem
from hdtcore.learning.parts_bank import parts_loss
from hdtcore.learning.quantising import to_int8
from hdtcore.learning.root_bank import root_loss
from hdtcore.learning.stages import Training
from hdtcore.plates.cues import Cues
from hdtcore.plates.model import PlateModel
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.reader import Reader
from hdtcore.plates.strips import STRIP_HEIGHT, STRIP_WIDTH
from hdtcore.plates.training.calibration import calibrate
from hdtcore.plates.training.corpus import Corpus, load_corpus
from hdtcore.plates.training.latent import false_windows, settle_corners
from hdtcore.plates.training.parts_net import SHAPE, parts_batch, parts_net
from hdtcore.plates.training.reader_net import ReaderNet, reader_batch, reader_loss
from hdtcore.plates.training.root_net import ROOT_SHAPE, root_batch, root_net
from hdtcore.plates.training.strip_samples import StripSampler
from hdtcore.plates.training.view_samples import ViewSampler
from hdtcore.plates.training.weighting import learn_hdt_weights, learn_templates

# The first two stages know real plates only by their boxes; the rest use inferred corners.
_READER = Schedule("reader", 9000, 4e-3, 2.5e-3)
_PARTS = Schedule("parts", 4000, 6e-3, 2e-4)
_ROOT = Schedule("root", 10000, 8e-3, 1e-4)
_PARTS_SETTLED = Schedule("parts-settled", 8000, 4e-3, 5e-5)
_ROOT_SETTLED = Schedule("root-settled", 7000, 4e-3, 5e-5)
_READER_SETTLED = Schedule("reader-settled", 50000, 2.5e-3, 2e-5)


def train_plates(training: Training, data: Path, out: Path, fonts: Sequence[Path] = ()) -> None:
    """Train a model and write it to `out`.

    Args:
        training: The run's settings.
        data: A folder that holds `crops/train` and `scenes/train`.
        out: The model's file.
        fonts: Font files for the renderer, besides its own stroke font.
    """
    nets = _Nets(training)
    with training.step("loading"):
        corpus = load_corpus(data, fonts, training.seed)
    _train_filters(training, nets, corpus)
    _fit_held_out(training, nets, corpus).save(out, extras=training.states())


class _Nets:
    def __init__(self, training: Training) -> None:
        self.root = training.net("root", root_net)
        self.parts = training.net("parts", parts_net)
        self.reader = training.net("reader", ReaderNet)

    def parts_graph(self) -> bytes:
        return to_onnx(self.parts, SHAPE)

    def root_graph(self) -> bytes:
        return fold_stem(to_onnx(self.root, ROOT_SHAPE, any_size=True))

    def reader_graph(self) -> bytes:
        return to_onnx(self.reader, (STRIP_HEIGHT, STRIP_WIDTH))

    def templates(self) -> Floats:
        linear = self.reader.templates
        return torch.column_stack([linear.weight, linear.bias]).detach().numpy()


def _train_filters(training: Training, nets: _Nets, corpus: Corpus) -> None:
    root, parts, reader = nets.root, nets.parts, nets.reader
    rng = np.random.default_rng(training.seed)
    views = ViewSampler(rng, corpus.train, corpus.typefaces, training.samples(8000))
    strips = StripSampler(corpus.train, corpus.typefaces)
    training.first_stage(
        _READER, reader, lambda rng: reader_loss(reader, reader_batch(rng, strips))
    )
    training.first_stage(_PARTS, parts, lambda rng: parts_loss(parts, parts_batch(rng, views, [])))
    with training.step("inferring corners"):
        for fold in (corpus.train, corpus.held_out):
            settle_corners(fold, FilterBank(nets.parts_graph()))
    training.first_stage(_ROOT, root, lambda rng: root_loss(root, root_batch(rng, views, [])))
    with training.step("finding hard negatives"):
        hard = false_windows(corpus.train, FilterBank(nets.root_graph()))
    training.stage(_ROOT_SETTLED, root, lambda rng: root_loss(root, root_batch(rng, views, hard)))
    training.stage(
        _PARTS_SETTLED, parts, lambda rng: parts_loss(parts, parts_batch(rng, views, hard))
    )
    with training.step("cutting out characters"):
        placer = Reader(nets.reader_graph(), nets.templates())
        respelt = StripSampler(corpus.train, corpus.typefaces, placer)
    training.stage(
        _READER_SETTLED, reader, lambda rng: reader_loss(reader, reader_batch(rng, respelt))
    )


def _fit_held_out(training: Training, nets: _Nets, corpus: Corpus) -> PlateModel:
    """Fit what must not see the filters' own training data, on which they are too sure."""
    rng = np.random.default_rng([training.seed, 1])
    count = training.samples(3000)
    views = ViewSampler(rng, corpus.held_out, corpus.typefaces, count // 3)
    strips = StripSampler(corpus.held_out, corpus.typefaces)
    with training.step("quantising"):
        root = to_int8(nets.root_graph(), [own.image for own in root_batch(rng, views, [])])
        parts = to_int8(nets.parts_graph(), [own.image for own in parts_batch(rng, views, [])])
        reader = to_int8(nets.reader_graph(), [strips.draw(rng).strips[0] for _ in range(64)])
    with training.step("perceptron"):
        hdt_weights = learn_hdt_weights(rng, FilterBank(parts), views, count)
    with training.step("structured SVM"):
        templates = learn_templates(rng, FilterBank(reader), nets.templates(), strips, count)
    with training.step("calibration"):
        unset = np.zeros(len(Cues._fields))
        model = PlateModel(root, parts, reader, hdt_weights, templates, unset, unset)
        presence, correctness = calibrate(rng, PlateParser(model), views, 4 * count)
    return replace(model, presence=presence, correctness=correctness)
