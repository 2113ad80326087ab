"""The JSON API, its server-sent events, and the live page that stands on them."""

import asyncio
import contextlib
import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json

from hdtd.config import Config
from hdtd.events.office import SNAPSHOTS, Office
from hdtd.events.search import make_query
from hdtd.events.store import Store
from hdtd.hub import Hub
from hdtd.lanes import Lane
from hdtd.messages import Message, Reporter
from hdtd.web.audience import Audience

_PAGE = Path(__file__).with_name("page")
_MOST_EVENTS = 1000

Answer = TypeVar("Answer")


class Api:
    """The handlers. The store is read on other threads, each time by a connection of its own."""

    def __init__(self, config: Config, hub: Hub, office: Office, audience: Audience) -> None:
        self._config, self._hub, self._office, self._audience = config, hub, office, audience

    async def status(self, _: web.Request) -> web.Response:
        """Say how the cameras, lists, sinks and store are."""
        office, lists = self._office, self._office.lists
        return _json(
            {
                "site": self._config.daemon.site,
                "run_id": Reporter.run_id,
                "pseudonymous": office.pseudonyms is not None,
                "store": None if office.journal is None else {"ok": not office.journal.failing},
                "cameras": {lane.name: _camera(lane) for lane in self._hub.lanes},
                "links": {
                    name: {"from": own.start, "to": own.end}
                    for name, own in self._config.links.items()
                },
                "lists": {
                    name: {
                        "plates": len(own.entries),
                        "problems": own.problems[:100],
                        "fault": lists.faults[name] or None,
                    }
                    for name, own in lists.in_force.items()
                },
                "sinks": {own.name: {"fault": own.fault or None} for own in office.couriers},
            }
        )

    async def events(self, request: web.Request) -> web.Response:
        """Give the stored events after a cursor, oldest first, and say whether any are lost."""
        cursor, limit = (
            _number(request, "after", 0),
            min(_number(request, "limit", 100), _MOST_EVENTS),
        )

        def read(store: Store) -> Message:
            page = store.after(cursor, limit + 1)
            page, more = page[:limit], len(page) > limit
            last = page[-1]["event_id"] if page else cursor
            # Past the newest event the cursor also passes the gaps, so that each is told once.
            lost = store.last_lost(cursor, last if more else math.inf)
            fresh = [event for event in page if self._office.is_for_all(event)]
            return {
                "events": fresh,
                "cursor": last if more else max(last, lost),
                "more": more,
                "gap": lost > 0,
            }

        return _json(await self._from_store(read))

    async def vehicles(self, request: web.Request) -> web.Response:
        """Search the vehicles' events, newest first."""
        try:
            query = make_query(request.query, self._office.pseudonyms)
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        limit = min(_number(request, "limit", 100), _MOST_EVENTS)
        query = replace(query, before=_number(request, "before", 0) or None, limit=limit)
        return _json({"events": await self._from_store(lambda store: list(store.search(query)))})

    async def snapshot(self, request: web.Request) -> web.Response:
        """Give a vehicle's crop."""
        jpeg = await self._from_store(lambda store: store.crop(int(request.match_info["number"])))
        if jpeg is None:
            raise web.HTTPNotFound(text="no such snapshot; it may have been evicted or erased")
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def stream(self, request: web.Request) -> web.StreamResponse:
        """Send each message but the frames' as it is published, and previews if asked."""
        with self._audience.listening(previews=request.query.get("previews") == "1") as listener:
            return await listener.relay(request, self._office.is_for_all)

    async def _from_store(self, read: Callable[[Store], Answer]) -> Answer:
        if self._office.journal is None:
            raise web.HTTPNotFound(text="no camera reads plates, so nothing is stored")

        def with_store() -> Answer:
            with contextlib.closing(Store(self._config.state_dir)) as store:
                return read(store)

        return await asyncio.to_thread(with_store)


def add_api(app: web.Application, api: Api) -> None:
    """Add the routes that show plates and pictures."""

    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / request.match_info.get("file", "index.html"))

    routes: dict[str, Handler] = {
        "/": page,
        r"/page/{file:[a-z]+\.(?:js|css|svg)}": page,
        "/api/status": api.status,
        "/api/events": api.events,
        "/api/vehicles": api.vehicles,
        "/api/stream": api.stream,
        SNAPSHOTS + r"{number:\d{1,18}}.jpg": api.snapshot,
    }
    app.add_routes(web.get(path, handler) for path, handler in routes.items())


def _camera(lane: Lane) -> Message:
    camera, counts = lane.camera, lane.passages.counts
    return {
        "state": lane.status.state,
        "reason": lane.status.reason,
        "parsers": sorted(set(camera.kinds.values())),
        **lane.pace.figures(),
        "zones": {name: zone.model_dump() for name, zone in camera.zones.items()},
        "lines": {
            name: line.model_dump()
            | {"counts": {way: counts[name, way] for way in (line.forward, line.backward)}}
            for name, line in camera.lines.items()
        },
    }


def _number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise web.HTTPBadRequest(text=f"{name}: expected a whole number of 0 or more")
    return int(text)


def _json(value: object) -> web.Response:
    return web.Response(body=to_json(value), content_type="application/json")
