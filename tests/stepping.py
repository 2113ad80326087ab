"""A stream of plates, stepped by hand."""

from dataclasses import replace

from hdtcore import Reading, Stream
from scenery import read

SIZE = (1000, 1000)


def doubtful(chances, x=100.0, y=100.0):
    """A read with these candidates, the first of them its text."""
    candidates = tuple(Reading(*pair) for pair in chances.items())
    plate = read(candidates[0].text, x, y, candidates[0].confidence)
    characters = tuple(
        Reading(own, 1 - sum(c.confidence for c in candidates if c.text[index:][:1] != own))
        for index, own in enumerate(plate.text)
    )
    return replace(plate, characters=characters, candidates=candidates)


def cut(text, x=100.0, y=100.0):
    return replace(read(text, x, y), whole=False)


class Player:
    """Shows a stream ten frames a second, and keeps all that it says."""

    def __init__(self, **options):
        self.stream, self.pts = Stream("plates", **options), 0.0
        self.events, self.crossings = [], []

    def show(self, *plates, frames=1):
        for _ in range(frames):
            self.stream.plan(self.pts, SIZE, [(0, 0, *SIZE)])
            update = self._keep(self.stream.observe(self.pts, plates), 0.1)
        return update

    def wait(self, seconds):
        """Let time pass with nothing changing."""
        for _ in range(seconds):
            update = self._keep(self.stream.tick(self.pts), 1)
        return update

    def hide(self, seconds):
        self.show()
        return self.wait(seconds)

    def end(self):
        self.events += self.stream.end()
        return self.story

    @property
    def story(self):
        return [(event.state, event.id, event.text) for event in self.events]

    def _keep(self, update, seconds):
        self.events += update.events
        self.crossings += update.crossings
        self.pts += seconds
        return update


def life(number, text):
    return [("confirmed", number, text), ("ended", number, text)]
