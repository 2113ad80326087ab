"""How near a plate is to the frame's edge, which may have cut characters off."""

from hdtcore.geometry import Box

WARY, WARIEST = 0.14, 0.04
"""Of a plate's size. The outline of a cut plate may stop at its last whole character, up to the
first of these from the edge, and often stops within the second."""

_ABOVE_OR_BELOW = 0.03


def extent_of(width: float, height: float) -> float:
    """Return one length for long and square plates alike: the width, or 1.5 times the height."""
    return max(width, 1.5 * height)


def is_at_edge(box: Box, size: tuple[int, int], *, within: float = WARY) -> bool:
    """Say whether a plate is near the edge of a frame of this size. One that fills it is not."""
    x, y, width, height = box
    extent = extent_of(width, height)
    at_side = min(x, size[0] - x - width) < within * extent
    at_edge = at_side or min(y, size[1] - y - height) < _ABOVE_OR_BELOW * extent
    return at_edge and width <= 0.7 * size[0]
