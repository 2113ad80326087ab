"""What several commands share."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic_core import to_json

import hdtcore
from hdtcore.arrays import Image
from hdtcore.plates.formats import Format, formats_for
from hdtcore.tracking.plates import is_admitted
from hdtcore.tracking.zones import Layout
from hdtd.errors import UsageError
from hdtd.messages import Message

if TYPE_CHECKING:
    from hdtcore.plates.parser import PlateParser


@contextlib.contextmanager
def as_usage() -> Iterator[None]:
    """Blame the command's arguments for whatever the library refuses."""
    try:
        yield
    except hdtcore.HdtError as error:
        raise UsageError(str(error)) from error


def load_parser(name: str) -> hdtcore.Parser[Any]:
    """Return the parser that `--parser` names."""
    with as_usage():
        return hdtcore.load(name)


def print_message(_topic: str, message: Message) -> None:
    """Print a message as one JSON line, at once, so that a pipe sees it live."""
    # With a face's 136 coordinates in every frame, the standard encoder is five times slower.
    print(to_json(message, ensure_ascii=True).decode(), flush=True)


@dataclass(frozen=True, slots=True)
class View:
    """The settings of a camera that bear on what its files show."""

    formats: tuple[Format, ...] = ()
    layout: Layout = field(default_factory=Layout)
    smoothing: bool = True

    @classmethod
    def of(
        cls,
        countries: Sequence[str],
        patterns: Sequence[str],
        config: Path | None = None,
        camera: str | None = None,
    ) -> "View":
        """Return those of a configuration's camera if one is given, with these formats added."""
        with as_usage():
            formats = formats_for(countries, patterns)
        if config is None:
            if camera is not None:
                raise UsageError("--camera names one in a --config file")
            return cls(formats)
        from hdtd.config import load_config  # late, as it is slow to import

        settings = load_config(config, logins=False)
        if settings.privacy.pseudonymous:
            raise UsageError(f"{config} is pseudonymous, and this command would show plates")
        names = list(settings.cameras)
        if camera not in names and not (camera is None and len(names) == 1):
            raise UsageError(f"give --camera, as one of {', '.join(names)}")
        chosen = settings.cameras[camera or names[0]]
        return cls(chosen.formats + formats, chosen.layout, chosen.smoothing)

    def stream(self, parser: hdtcore.Parser[Any]) -> hdtcore.Stream[Any]:
        """Return a new stream."""
        return hdtcore.Stream(
            parser, smoothing=self.smoothing, formats=self.formats, layout=self.layout
        )

    def parse(self, parser: hdtcore.Parser[Any], image: Image, *, crop: bool) -> list[Any]:
        """Return what a still picture shows."""
        if parser.kind != "plates":
            return parser.parse_crop(image) if crop else parser.parse(image)
        if crop:
            return cast("PlateParser", parser).parse_crop(image, formats=self.formats)
        plates = parser.parse(image, hdtcore.Hints(formats=self.formats))
        size = image.shape[1], image.shape[0]
        return [plate for plate in plates if is_admitted(plate, self.layout, size)]
