"""What the plate parser has outlined and read, before it decides."""

from dataclasses import dataclass

from hdtcore.arrays import Floats
from hdtcore.geometry import Box, bounding_box, containment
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
        """Say whether this is clearly a plate, and the window is on it and no wider."""
        clear = self.cues.root > 2 and self.cues.likeness > 2 and not self.cues.missing_leaves
        inside = containment(self.box, (window.x, window.y, 1, 1)) > 0
        return clear and inside and window.size < 1.25 * plate_size(self.corners)
