"""One configuration shared by several daemons, each of which takes a part of its cameras."""

import re
from dataclasses import dataclass

from hdtd.config import Config
from hdtd.errors import UsageError


@dataclass(frozen=True, slots=True)
class Shard:
    """Which of how many daemons this is, from 0."""

    index: int
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Read I/N, where I may be a name that ends in it, as a StatefulSet's pods have."""
        match = re.fullmatch(r"(?:[^/]*[^/\s]-)?([0-9]{1,4})/([0-9]{1,4})", text.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(
                f"--shard: expected I/N with I from 0 to N-1, such as 0/4 or hdtd-0/4, got {text!r}"
            )
        return cls(int(match[1]), int(match[2]))

    def of(self, config: Config) -> Config:
        """Return this shard's cameras and links, under a site of its own.

        Cameras are dealt in the file's order, so adding one at the end moves no other.
        """
        loads, mine = [0] * self.count, set[str]()
        for group in _linked_groups(config):
            emptiest = loads.index(min(loads))
            loads[emptiest] += len(group)
            if emptiest == self.index:
                mine |= group
        links = {
            name: link
            for name, link in config.links.items()
            if mine.intersection(link.cameras)
            or (self.index == 0 and config.cameras.keys().isdisjoint(link.cameras))
        }
        # Shards of one site would take each other's MQTT session.
        daemon = config.daemon.model_copy(update={"site": f"{config.daemon.site}-{self.index}"})
        cameras = {name: camera for name, camera in config.cameras.items() if name in mine}
        return config.model_copy(update={"daemon": daemon, "cameras": cameras, "links": links})


def _linked_groups(config: Config) -> list[frozenset[str]]:
    """Return the sets of cameras that links join, in the order of their first."""
    groups = {name: frozenset([name]) for name in config.cameras}
    for link in config.links.values():
        joined = frozenset[str]().union(*(groups[own] for own in link.cameras if own in groups))
        groups |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(groups.values()))
