"""`hdtd devices`: this machine's webcams, and the modes of each."""

from hdtd.errors import CommandError
from hdtd.sources import SourceError
from hdtd.webcams import DRIVER, list_modes, list_webcams


def print_devices() -> None:
    """Print each webcam's `source` and name, and then its modes or why it does not open."""
    try:
        webcams = list_webcams()
    except SourceError as error:
        raise CommandError(str(error)) from error
    if not webcams:
        hint = "; one that this user may not open is not listed: see `ls -l /dev/video*`"
        raise CommandError("no webcam found" + hint * (DRIVER == "v4l2"))
    for webcam in webcams:
        print(f"{webcam.setting}: {webcam.name}")
        try:
            lines = list(map(str, list_modes(webcam.url))) or ["it lists no modes"]
        except SourceError as error:
            lines = [str(error)]
        print(*(f"  {line}" for line in lines), sep="\n")
