"""Gives workers a parser that misbehaves on cue, when this folder is on PYTHONPATH.

The cue is the frame's width. It compiles nothing, so such a worker also starts quickly.
"""

import os
import sys
import time

CRASHING, RAISING, SLOW = 96, 112, 128
SLOW_SECONDS = 0.1


class Parser:
    kind = "plates"

    def warm_up(self):
        pass

    def parse(self, image, hints):
        width = image.shape[1]
        if width == CRASHING:
            os._exit(70)
        if width == RAISING:
            raise ValueError("cannot read KT482XA")
        time.sleep(SLOW_SECONDS * (width == SLOW))
        return []


if "hdtd.worker" in sys.orig_argv:
    import hdtcore

    hdtcore.load = lambda _: Parser()
