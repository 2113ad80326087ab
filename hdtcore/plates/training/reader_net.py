"""The reader's filter bank, trained through the tiling recursion."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.learning.chance import Rng
from hdtcore.learning.layers import Standardise, convolution, respond
from hdtcore.plates.looks import LIKENESS, OUTPUTS, PLACE, PLACE_UNIT
from hdtcore.plates.strips import COLUMNS
from hdtcore.plates.sums import Sums
from hdtcore.plates.tiling import TEMPLATE_COLUMNS, restrict
from hdtcore.plates.training.strip_samples import StripSample, StripSampler

_BATCH_STRIPS = 64
_FEATURES = 192
_TOLERANCE = 4.0  # nats, beyond which a plate counts less: it may be illegible or mislabelled


class ReaderNet(nn.Module):
    """Strips in; a feature vector for each column out. `templates` turns those into potentials."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Standardise(), convolution(1, 32, 4, stride=2), convolution(32, 64, stride=2)
        )
        self.fine = convolution(64, 64)
        self.halve = convolution(64, 96, stride=(2, 1))
        self.coarse = nn.ModuleList(convolution(96, 96) for _ in range(2))
        self.collapse = convolution(96, _FEATURES, (4, 1), padding=0)
        # Together these see most of the plate, which is how I is told from 1 where a font does not.
        self.context = nn.ModuleList(
            convolution(_FEATURES, _FEATURES, (1, 3), dilation=reach) for reach in (1, 3, 7)
        )
        self.templates = nn.Linear(_FEATURES, OUTPUTS)

    def forward(self, strips: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, COLUMNS, features)."""
        maps = self.stem(strips)
        maps = self.halve(maps + self.fine(maps))
        for layer in self.coarse:
            maps = maps + layer(maps)
        maps = self.collapse(maps)
        for layer in self.context:
            maps = maps + layer(maps)
        features: Tensor = maps.flatten(2).transpose(1, 2)
        return features


def reader_batch(rng: Rng, sampler: StripSampler) -> list[StripSample]:
    """Return samples that have the same number of strips in all, every time."""
    samples, count = [], 0
    while count < _BATCH_STRIPS:
        sample = sampler.draw(rng)
        if count + len(sample.strips) <= _BATCH_STRIPS:
            samples.append(sample)
            count += len(sample.strips)
    return samples


def reader_loss(net: ReaderNet, samples: list[StripSample]) -> Tensor:
    """Return the loss on a batch: for its texts, its being plates, and its characters' places."""
    outputs = net.templates(respond(net, np.concatenate([sample.strips for sample in samples])))
    potentials = outputs[..., :TEMPLATE_COLUMNS].flatten(0, 1)

    values = potentials.detach().numpy().astype(np.float64)
    gradient, surprise, start = np.zeros(values.shape, np.float32), 0.0, 0
    for sample in samples:
        columns = slice(start, start + len(sample.strips) * COLUMNS)
        start = columns.stop
        if sample.text is not None:
            own = values[columns]
            agreeing = own if sample.labels is None else restrict(own, sample.labels)
            log_text, given_text = Sums(agreeing).marginals(sample.text)
            if log_text > -np.inf:
                log_all, given_nothing = Sums(own).marginals()
                excess = (log_all - log_text) / _TOLERANCE
                gradient[columns] = (given_nothing - given_text) / (1 + excess)
                surprise += _TOLERANCE * math.log1p(excess)
    # The recursion gave both value and gradient; this term has that value and that gradient.
    reading = ((potentials - potentials.detach()) * torch.from_numpy(gradient)).sum() + surprise

    verdicts = outputs[..., LIKENESS].split([len(sample.strips) for sample in samples])
    telling = functional.binary_cross_entropy_with_logits(
        torch.stack([verdict.mean() for verdict in verdicts]),
        torch.tensor([float(sample.text is not None) for sample in samples]),
    )
    loss: Tensor = reading / len(samples) + telling + _misplacement(outputs, samples)
    return loss


def _misplacement(outputs: Tensor, samples: list[StripSample]) -> Tensor:
    """Return the mean error in the places of rendered characters."""
    wanted = np.full((len(outputs) * COLUMNS, 3), np.nan, np.float32)
    starts = np.cumsum([0] + [len(sample.strips) * COLUMNS for sample in samples])
    for start, sample in zip(starts, samples, strict=False):
        if sample.labels is not None and sample.places is not None:
            inked = np.flatnonzero(sample.labels >= 0)
            wanted[start + inked] = sample.places[inked]
    known = ~np.isnan(wanted[:, 0])
    places = outputs[..., PLACE].flatten(0, 1)[known] * PLACE_UNIT
    errors = functional.smooth_l1_loss(
        places, torch.from_numpy(wanted[known]), reduction="sum", beta=0.03
    )
    return 2 * errors / max(1, len(places))
