"""Hierarchical deformable templates (Zhu, Chen and Yuille) and their compositional inference."""

from hdtcore.hdt.hierarchy import And, Hierarchy, Leaf, Link, Node, Or, Pose, PoseMaps, Spread
from hdtcore.hdt.search import Guide, Parse, Pruning, proposals, search

__all__ = [
    "And",
    "Guide",
    "Hierarchy",
    "Leaf",
    "Link",
    "Node",
    "Or",
    "Parse",
    "Pose",
    "PoseMaps",
    "Pruning",
    "Spread",
    "proposals",
    "search",
]
