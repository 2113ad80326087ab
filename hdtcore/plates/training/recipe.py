"""The plate model's training from start to finish: seeded, in stages, and resumable."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hdtcore.features.filterbank import FilterBank
from hdtcore.learning.descent import (
    Progress,
    Schedule,
    descend,
    flatten_state,
    restore_state,
    to_onnx,
)
from hdtcore.models.archive import Archive
from hdtcore.plates.cues import Cues
from hdtcore.plates.model import PlateModel
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.rendering.chance import Rng
from hdtcore.plates.strips import STRIP_HEIGHT, STRIP_WIDTH
from hdtcore.plates.training.calibration import calibrate
from hdtcore.plates.training.corpus import Corpus, load_corpus
from hdtcore.plates.training.latent import false_windows, settle_corners
from hdtcore.plates.training.parts_net import SHAPE, PartsNet, parts_loss
from hdtcore.plates.training.reader_net import ReaderNet, reader_loss
from hdtcore.plates.training.root_net import SIDE, RootNet, root_loss
from hdtcore.plates.training.strip_samples import StripSampler
from hdtcore.plates.training.view_samples import ViewSampler
from hdtcore.plates.training.weighting import learn_hdt_weights, learn_templates

# The first two stages know real plates only by their boxes; the rest use inferred corners.
_READER = Schedule("reader", 9000, 4e-3, 2.5e-3)
_PARTS = Schedule("parts", 4000, 6e-3, 2e-4)
_ROOT = Schedule("root", 10000, 8e-3, 1e-4)
_PARTS_SETTLED = Schedule("parts-settled", 8000, 4e-3, 5e-5)
_ROOT_SETTLED = Schedule("root-settled", 7000, 4e-3, 5e-5)
_READER_SETTLED = Schedule("reader-settled", 10000, 2.5e-3, 2e-5)
_FINE_TUNING_STEPS, _FINE_TUNING_RATE = 0.15, 0.15


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """What to train on, and for how long.

    Attributes:
        data: A folder that holds `crops/train` and `scenes/train`.
        work: An existing folder for checkpoints. Those already there are carried on from.
        fonts: Font files for the renderer, besides its own stroke font.
        start: A model to fine-tune, or None to start from random filters.
        effort: Scales the steps of every stage.
        seed: Of every random choice.
    """

    data: Path
    work: Path
    fonts: Sequence[Path] = ()
    start: Archive | None = None
    effort: float = 1.0
    seed: int = 0


def train_plates(recipe: Recipe, out: Path, progress: Progress) -> None:
    """Train a model and write it to `out`."""
    torch.set_flush_denormal(True)  # gradients of sure columns underflow, which is very slow
    _Training(recipe, progress).run(out)


class _Training:
    def __init__(self, recipe: Recipe, progress: Progress) -> None:
        self.recipe, self.progress = recipe, progress
        torch.manual_seed(recipe.seed)
        self.reader = ReaderNet()
        torch.manual_seed(recipe.seed)
        self.parts = PartsNet()
        torch.manual_seed(recipe.seed)
        self.root = RootNet()
        self.nets = {"root": self.root, "parts": self.parts, "reader": self.reader}
        for name, net in self.nets.items():
            if recipe.start is not None:
                restore_state(net, recipe.start.array(f"{name}_state", flatten_state(net).shape))
            net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(self, out: Path) -> None:
        with self.step("loading"):
            corpus = load_corpus(self.recipe.data, self.recipe.fonts, self.recipe.seed)
        self.train_filters(corpus)
        states = {f"{name}_state": flatten_state(net) for name, net in self.nets.items()}
        self.fit_held_out(corpus).save(out, extras=states)

    def train_filters(self, corpus: Corpus) -> None:
        rng = np.random.default_rng(self.recipe.seed)
        views = ViewSampler(rng, corpus.train, corpus.typefaces, self.samples(8000))
        if self.recipe.start is None:
            strips = StripSampler(corpus.train, corpus.typefaces)
            self.stage(_READER, self.reader, functools.partial(reader_loss, self.reader, strips))
            self.stage(_PARTS, self.parts, functools.partial(parts_loss, self.parts, views, []))
        with self.step("inferring corners"):
            for fold in (corpus.train, corpus.held_out):
                settle_corners(fold, FilterBank(self.parts_graph()))
        if self.recipe.start is None:
            self.stage(_ROOT, self.root, functools.partial(root_loss, self.root, views, []))
        with self.step("finding hard negatives"):
            hard = false_windows(corpus.train, FilterBank(self.root_graph()))
        self.stage(_ROOT_SETTLED, self.root, functools.partial(root_loss, self.root, views, hard))
        self.stage(
            _PARTS_SETTLED, self.parts, functools.partial(parts_loss, self.parts, views, hard)
        )
        strips = StripSampler(corpus.train, corpus.typefaces)
        self.stage(
            _READER_SETTLED, self.reader, functools.partial(reader_loss, self.reader, strips)
        )

    def fit_held_out(self, corpus: Corpus) -> PlateModel:
        """Fit what must not see the filters' own training data, on which they are too sure."""
        rng = np.random.default_rng([self.recipe.seed, 1])
        count = self.samples(3000)
        views = ViewSampler(rng, corpus.held_out, corpus.typefaces, count // 3)
        parts, reader = self.parts_graph(), to_onnx(self.reader, (STRIP_HEIGHT, STRIP_WIDTH))
        with self.step("perceptron"):
            hdt_weights = learn_hdt_weights(rng, FilterBank(parts), views, count)
        with self.step("structured SVM"):
            linear = self.reader.templates
            templates = torch.column_stack([linear.weight, linear.bias]).detach().numpy()
            strips = StripSampler(corpus.held_out, corpus.typefaces)
            templates = learn_templates(rng, FilterBank(reader), templates, strips, count)
        with self.step("calibration"):
            unset = np.zeros(len(Cues._fields))
            model = PlateModel(
                self.root_graph(), parts, reader, hdt_weights, templates, unset, unset
            )
            presence, correctness = calibrate(rng, PlateParser(model), views, 4 * count)
        return replace(model, presence=presence, correctness=correctness)

    def stage(self, schedule: Schedule, net: nn.Module, loss: Callable[[Rng], Tensor]) -> None:
        if self.recipe.start is not None:
            steps, rate = (
                schedule.steps * _FINE_TUNING_STEPS,
                schedule.first_rate * _FINE_TUNING_RATE,
            )
            schedule = replace(schedule, steps=int(steps), first_rate=rate)
        schedule = replace(schedule, steps=self.scaled(schedule.steps))
        descend(
            net,
            loss,
            schedule,
            folder=self.recipe.work,
            seed=self.recipe.seed,
            progress=self.progress,
        )

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Report a short stage that has no checkpoints: a resumed run repeats it."""
        self.progress(name, 0, 1, math.nan)
        yield
        self.progress(name, 1, 1, math.nan)

    def scaled(self, steps: int) -> int:
        return max(1, round(steps * self.recipe.effort))

    def samples(self, count: int) -> int:
        """Scale a number of samples down for a trial run, and never up."""
        return max(30, min(count, self.scaled(10 * count)))

    def parts_graph(self) -> bytes:
        return to_onnx(self.parts, SHAPE)

    def root_graph(self) -> bytes:
        return to_onnx(self.root, (SIDE, SIDE), any_size=True)
