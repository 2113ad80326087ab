"""Small random choices, quicker than `Generator.choice`."""

import zlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Rng = np.random.Generator
Item = TypeVar("Item")


def pick(rng: Rng, items: Sequence[Item]) -> Item:
    """Return one of the items, each as likely as the others."""
    return items[int(rng.random() * len(items))]


def between(rng: Rng, low: float, high: float) -> float:
    """Return a uniform number from `low` to `high`."""
    return low + (high - low) * rng.random()


def log_between(rng: Rng, low: float, high: float) -> float:
    """Return a number whose logarithm is uniform: for sizes."""
    return float(low * (high / low) ** rng.random())


def is_held_out(key: str, share: float) -> bool:
    """Choose this share of all keys, the same ones in every run."""
    return zlib.crc32(key.encode()) % 1000 < 1000 * share
