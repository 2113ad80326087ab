"""The reader's filter bank, trained through the tiling recursion."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.learning.chance import Rng
from hdtcore.learning.layers import Standardise, convolution, respond
from hdtcore.plates.strips import COLUMNS
from hdtcore.plates.tiling import TEMPLATE_COLUMNS, restrict, sum_over_tilings
from hdtcore.plates.training.strip_samples import StripSampler

_BATCH_STRIPS = 64
_FEATURES = 144


class ReaderNet(nn.Module):
    """Strips in; a feature vector for each column out. `templates` turns those into potentials."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Standardise(), convolution(1, 24, 4, stride=2), convolution(24, 48, stride=2)
        )
        self.fine = convolution(48, 48)
        self.halve = convolution(48, 96, stride=(2, 1))
        self.coarse = convolution(96, 96)
        self.collapse = convolution(96, _FEATURES, (4, 1), padding=0)
        # Together these see most of the plate, which is how I is told from 1 where a font does not.
        self.context = nn.ModuleList(
            convolution(_FEATURES, _FEATURES, (1, 3), dilation=reach) for reach in (1, 3, 7)
        )
        # The last output is no template: its mean over the strip says whether this is a plate.
        self.templates = nn.Linear(_FEATURES, TEMPLATE_COLUMNS + 1)

    def forward(self, strips: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, COLUMNS, features)."""
        maps = self.stem(strips)
        maps = self.halve(maps + self.fine(maps))
        maps = self.collapse(maps + self.coarse(maps))
        for layer in self.context:
            maps = maps + layer(maps)
        features: Tensor = maps.flatten(2).transpose(1, 2)
        return features


def reader_loss(net: ReaderNet, sampler: StripSampler, rng: Rng) -> Tensor:
    """Return the mean negative log-probability of a batch's texts, and of its being plates."""
    samples, count = [], 0
    while count < _BATCH_STRIPS:
        sample = sampler.draw(rng)
        if count + len(sample.strips) <= _BATCH_STRIPS:
            samples.append(sample)
            count += len(sample.strips)
    outputs = net.templates(respond(net, np.concatenate([sample.strips for sample in samples])))
    potentials = outputs[..., :-1].reshape(-1, TEMPLATE_COLUMNS)

    values = potentials.detach().numpy().astype(np.float64)
    gradient, surprise, start = np.zeros(values.shape, np.float32), 0.0, 0
    for sample in samples:
        columns = slice(start, start + len(sample.strips) * COLUMNS)
        start = columns.stop
        if sample.text is not None:
            own = values[columns]
            agreeing = own if sample.labels is None else restrict(own, sample.labels)
            log_text, given_text = sum_over_tilings(agreeing, sample.text)
            if log_text > -np.inf:
                log_all, given_nothing = sum_over_tilings(own)
                gradient[columns] = given_nothing - given_text
                surprise += log_all - log_text
    # The recursion gave both value and gradient; this term has that value and that gradient.
    reading = ((potentials - potentials.detach()) * torch.from_numpy(gradient)).sum() + surprise

    verdicts = outputs[..., -1].split([len(sample.strips) for sample in samples])
    telling = functional.binary_cross_entropy_with_logits(
        torch.stack([verdict.mean() for verdict in verdicts]),
        torch.tensor([float(sample.text is not None) for sample in samples]),
    )
    loss: Tensor = reading / len(samples) + telling
    return loss
