"""Finding and reading the pictures and videos that a command is given."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hdtcore import DataError, Stream, Update
from hdtcore.images import IMAGE_SUFFIXES
from hdtcore.parsers import COLOUR_KINDS
from hdtcore.results import Result
from hdtd.sources import Source, SourceError

if TYPE_CHECKING:
    from hdtd.frames import Frame

_VIDEO = "mp4 m4v mov mkv webm avi ts mts m2ts mpg mpeg flv wmv asf 3gp dav y4m ogv"
_RAW_VIDEO = "h264 h265 264 265 hevc mjpeg mjpg"
VIDEO_SUFFIXES = frozenset(f".{name}" for name in f"{_VIDEO} {_RAW_VIDEO}".split())


def is_video(path: Path) -> bool:
    """Say whether a file is to be read as video. Anything else is tried as a picture."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_under(folder: Path) -> list[Path]:
    """Return the pictures and videos at any depth, in order, leaving out hidden ones."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not found:
        raise DataError(f"{folder}: the folder holds no pictures or videos")
    return found


def video_frames(path: Path) -> Iterator["Frame"]:
    """Yield a file's frames, and name the file in any error."""
    from hdtd.decoding import read_frames  # late, so that pictures need no FFmpeg

    try:
        if not path.stat().st_size:
            raise SourceError("the file is empty")
        yield from read_frames(Source("file", str(path)))
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except SourceError as error:
        raise DataError(f"{path}: {error}") from error


def show_frame(stream: Stream[Result], frame: "Frame") -> Update[Result]:
    """Give a stream a frame, converting only the pixels that it wants."""
    if not stream.wants(frame.pts):
        return stream.tick(frame.pts)
    return stream.process(frame.colour() if stream.kind in COLOUR_KINDS else frame.grey, frame.pts)
