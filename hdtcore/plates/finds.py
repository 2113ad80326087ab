"""What the plate parser has outlined and read, before it decides."""

from dataclasses import dataclass

from hdtcore.arrays import Floats
from hdtcore.geometry import Box, bounding_box, containment, grow
from hdtcore.plates.cues import Cues
from hdtcore.plates.reader import Read
from hdtcore.plates.windows import PlateWindow, plate_size


@dataclass(frozen=True, slots=True)
class Find:
    """Something outlined and read, which may or may not be a plate."""

    corners: Floats
    rows: int
    read: Read
    cues: Cues
    sides: tuple[float, ...]
    """The log-odds of the outline's left, right, top and bottom. A crop may have none."""

    @property
    def box(self) -> Box:
        """The box around the corners."""
        return bounding_box(self.corners)

    def explains(self, window: PlateWindow) -> bool:
        """Say whether this is clearly a plate, and the window is on it or on its whole vehicle."""
        if not (self.cues.root > 2 and self.cues.likeness > 2 and not self.cues.missing_leaves):
            return False
        box, size = self.box, plate_size(self.corners)
        if window.size > 3 * size:  # no plate holds another
            extent = grow((window.x, window.y, 0, 0), window.size / 2, window.size / 3)
            return containment(box, extent) > 0
        return window.size < 1.25 * size and containment(box, (window.x, window.y, 1, 1)) > 0
