"""The browsers and programs that are listening to server-sent events."""

import asyncio
import base64
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from aiohttp import web
from pydantic_core import to_json

from hdtd.messages import Message

_MOST_WAITING = 1000
_KEEP_ALIVE_SECONDS = 2.0
_STALLED_SECONDS = 30.0


@dataclass(eq=False, slots=True)
class Listener:
    """One connection's mail. Only each camera's newest preview waits, and it goes last."""

    previews: bool
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    messages: list[Message] = field(default_factory=list)
    pictures: dict[str, Message] = field(default_factory=dict)
    news: asyncio.Event = field(default_factory=asyncio.Event)
    overrun: bool = False
    """It fell too far behind, and must catch up from the store."""

    def take(self) -> Message | None:
        """Return the next message, if one is waiting."""
        if self.messages:
            return self.messages.pop(0)
        return self.pictures.pop(next(iter(self.pictures))) if self.pictures else None

    def put(self, message: Message) -> None:
        """Add a message, on the loop's thread."""
        if message["type"] == "preview":
            self.pictures[message["camera"]] = message
        elif len(self.messages) < _MOST_WAITING:
            self.messages.append(message)
        else:
            self.overrun = True
        self.news.set()

    async def relay(
        self, request: web.Request, is_fresh: Callable[[Message], bool]
    ) -> web.StreamResponse:
        """Send the mail as server-sent events, until the client leaves, stalls or is overrun."""
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}  # for nginx
        )
        with contextlib.suppress(ConnectionError, TimeoutError):
            await response.prepare(request)
            event = b"retry: 1000\n\n"
            while not self.overrun:
                async with asyncio.timeout(_STALLED_SECONDS):
                    await response.write(event)
                event = await self._next_event(is_fresh)
        if request.transport is not None:
            request.transport.abort()  # closing would wait for the client to read the rest
        return response

    async def _next_event(self, is_fresh: Callable[[Message], bool]) -> bytes:
        while (message := self.take()) is None or not is_fresh(message):
            if message is None:
                self.news.clear()
                try:
                    await asyncio.wait_for(self.news.wait(), _KEEP_ALIVE_SECONDS)
                except TimeoutError:
                    return b":\n\n"
        return b"event: %b\ndata: %b\n\n" % (message["type"].encode(), to_json(message))


class Audience:
    """Any thread may tell it things. With nobody listening, that costs nothing."""

    def __init__(self, *, previews: bool) -> None:
        self._previews = previews
        self._listeners: tuple[Listener, ...] = ()

    @property
    def wants_previews(self) -> bool:
        """Whether anyone is watching the cameras."""
        return any(listener.previews for listener in self._listeners)

    @contextlib.contextmanager
    def listening(self, *, previews: bool) -> Iterator[Listener]:
        """Listen for the length of the block, on the server's loop."""
        listener = Listener(previews and self._previews)
        self._listeners += (listener,)
        try:
            yield listener
        finally:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

    def tell(self, message: Message) -> None:
        """Pass on any message but a frame's."""
        for listener in self._listeners if message["type"] != "frame" else ():
            if listener.previews or message["type"] != "preview":
                with contextlib.suppress(RuntimeError):  # the server has stopped
                    listener.loop.call_soon_threadsafe(listener.put, message)

    def show_preview(self, jpeg: bytes, frame: object) -> None:
        """Pass on a picture with its `frame` message."""
        assert isinstance(frame, dict)
        self.tell(frame | {"type": "preview", "jpeg": base64.b64encode(jpeg).decode()})
