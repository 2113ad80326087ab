"""Pictures from files and from callers, as upright grey or BGR arrays."""

import contextlib
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from hdtcore.arrays import Image
from hdtcore.errors import DataError, ParameterError

if TYPE_CHECKING:
    import PIL.Image

MAX_PIXELS = 80_000_000
"""The largest picture that is parsed: more than twice 8K video."""

_FORMATS = "jpg jpeg jfif png bmp tif tiff webp avif heic heif gif pgm ppm jp2"
IMAGE_SUFFIXES = frozenset(f".{name}" for name in _FORMATS.split())
# Pillow would try any format whatever the suffix, and hands PostScript to Ghostscript.
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "HEIF")


def to_grey(image: Image) -> Image:
    """Check a caller's image, and return it as contiguous grey."""
    check_image(image)
    if image.shape[2:] in ((3,), (4,)):
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return np.ascontiguousarray(image.reshape(image.shape[:2]))


def to_colour(image: Image) -> Image:
    """Check a caller's image, and return it as contiguous BGR."""
    check_image(image)
    if image.shape[2:] == (3,):
        return np.ascontiguousarray(image)
    return cv2.cvtColor(
        image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR
    )


def check_image(image: Image) -> None:
    """Raise ParameterError unless this is a uint8 grey, BGR or BGRA array within the limit."""
    if not isinstance(image, np.ndarray):
        hint = " (cv2.imread returns None for a file that it cannot read)" * (image is None)
        raise ParameterError(
            f"expected an image as a numpy array, got {type(image).__name__}{hint}"
        )
    if image.dtype != np.uint8:
        raise ParameterError(f"expected an image of uint8, got {image.dtype}")
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)) or not image.size:
        raise ParameterError(f"expected a grey or BGR image, got an array of shape {image.shape}")
    height, width = image.shape[:2]
    if height * width > MAX_PIXELS:
        raise ParameterError(f"expected at most {MAX_PIXELS:,} pixels, got {width}x{height}")


def read_image(path: str | PathLike[str], *, colour: bool = False) -> Image:
    """Read a picture upright, as grey or as BGR.

    Raises:
        DataError: The file is missing, empty, truncated, too large or not a picture.
    """
    mode = "RGB" if colour else "L"
    with open_picture(Path(path), draft=mode) as picture:
        pixels = _flatten(picture, mode)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if colour else pixels


@contextlib.contextmanager
def open_picture(path: Path, *, draft: str | None = None) -> Iterator["PIL.Image.Image"]:
    """Open a picture upright, and turn any failure to decode it into DataError.

    With a `draft` mode of "L", a JPEG's chroma is not decoded.
    """
    # Imported late, since the daemon's processes read no picture files.
    import pi_heif
    import PIL.Image
    from PIL import ImageOps

    pi_heif.register_heif_opener()  # what iPhones save
    try:
        # Pillow warns of odd metadata and of sizes that are refused here anyway. Given a path
        # rather than a file, it maps raw TIFFs into memory and turns them wrongly.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            picture = PIL.Image.open(file, formats=_DECODERS)
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            picture.draft(draft, None)
            yield ImageOps.exif_transpose(picture)
    except PIL.Image.DecompressionBombError as error:
        raise DataError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels") from error
    except PIL.UnidentifiedImageError as error:
        cause = "not a picture in a known format, or a truncated one"
        raise DataError(
            f"{path}: {cause if path.stat().st_size else 'the file is empty'}"
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:  # decoders raise all four
        cause = getattr(error, "strerror", None) or f"truncated, damaged or unsupported ({error})"
        raise DataError(f"{path}: {cause}") from error


def _flatten(picture: "PIL.Image.Image", mode: str) -> Image:
    import PIL.Image

    if picture.mode.startswith(("I", "F")):  # `convert` would clip these, not scale them
        deep = np.asarray(picture, np.float32)
        picture = PIL.Image.fromarray(cv2.convertScaleAbs(deep, alpha=255 / (deep.max() or 1)))
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.array(picture.convert(mode))
