"""What a structured model gives a learner."""

from typing import Protocol, TypeVar

from hdtcore.arrays import Floats

Input_contra = TypeVar("Input_contra", contravariant=True)
Input = TypeVar("Input")
Structure = TypeVar("Structure")


class Problem(Protocol[Input_contra, Structure]):
    """A model whose score for structure y of input x is `weights · features(x, y)`."""

    def features(self, x: Input_contra, y: Structure) -> Floats:
        """Return the joint features, as long as the weights."""

    def loss(self, truth: Structure, y: Structure) -> float:
        """Return the cost of answering y: never negative, and 0 for the truth."""

    def best(self, weights: Floats, x: Input_contra) -> Structure:
        """Return the y of highest score."""

    def most_violating(self, weights: Floats, x: Input_contra, truth: Structure) -> Structure:
        """Return the y of highest score + loss(truth, y)."""
