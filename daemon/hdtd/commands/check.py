"""`hdtd check`: is the configuration right, and does each source give pictures?"""

import threading
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from hdtcore import DataError, Parser, Plate
from hdtcore.arrays import Image
from hdtcore.lists import read_list
from hdtd.camera import Camera
from hdtd.commands.common import View, load_parser
from hdtd.commands.survey import FindPlates, survey
from hdtd.config import load_config
from hdtd.errors import complain
from hdtd.sources import SourceError
from hdtd.web.tokens import read_token

_PARSING = threading.Lock()  # cameras share a parser, which is for one thread


def check_config(path: Path, seconds: float) -> bool:
    """Print a line for each list and camera, and say whether all of them work."""
    config = load_config(path)
    if config.http.token_file:
        read_token(config.http.token_file)
    names = {name for camera in config.cameras.values() for name in camera.parsers}
    parsers = {name: load_parser(name) for name in names}
    print(f"{path}: valid")
    clean = True
    for name, section in config.lists.items():
        try:
            plates = read_list(section.file)
            print(f"list {name}: {len(plates.entries)} plates", *plates.problems, sep="\n  ")
        except DataError as error:
            complain(f"lists.{name}: {error}")
            clean = False
    for parser in parsers.values():
        if parser.kind == "plates":
            parser.warm_up()  # compiling later would leave a camera waiting
    # Side by side, so that dead cameras share one timeout. Ctrl-C does not wait for these threads.
    with ThreadPool(16) as pool:
        trials = {
            name: pool.apply_async(survey, [camera.feed, seconds, _plate_finder(camera, parsers)])
            for name, camera in config.cameras.items()
        }
        for name, trial in trials.items():
            try:
                seen = trial.get()
                print(f"{name}: ok, {seen.summary()}", *seen.advice(), sep="\n  ", flush=True)
            except SourceError as error:
                complain(f"{name}: {error}")
                clean = False
    return clean


def _plate_finder(camera: Camera, parsers: dict[str, Parser[Any]]) -> FindPlates | None:
    """Return what finds plates as this camera would, within its zones, if it reads them."""
    parser = next((parsers[name] for name, kind in camera.kinds.items() if kind == "plates"), None)
    if parser is None:
        return None
    view = View(camera.formats, camera.layout)

    def find(image: Image) -> list[Plate]:
        with _PARSING:
            return view.parse(parser, image, crop=False)

    return find
