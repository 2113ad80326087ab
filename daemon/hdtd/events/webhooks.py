"""A webhook: each event as a signed POST."""

import asyncio
import hmac
import json
import time

import aiohttp

from hdtd.events.delivery import RefusedError, UnreachableError
from hdtd.messages import Message
from hdtd.sections import Webhook

_TIMEOUT_SECONDS = 5.0
_ABOUT_THE_EVENT = (400, 409, 413, 415, 422)


class WebhookOutlet:
    """See `delivery.Outlet`."""

    def __init__(self, settings: Webhook) -> None:
        self._url, self._secret = settings.url, settings.secret.get_secret_value().encode()
        self._runner = asyncio.Runner()
        self._session: aiohttp.ClientSession | None = None

    def connect(self) -> None:
        """Do nothing: each request connects if it must."""

    def send(self, message: Message, seconds_left: float) -> None:
        """POST an event. Only a status of 2xx takes it."""
        try:
            status = self._runner.run(self._post(message, min(seconds_left, _TIMEOUT_SECONDS)))
        except (aiohttp.ClientError, TimeoutError) as error:  # their texts may hold the URL
            raise UnreachableError(f"no answer ({type(error).__name__})") from None
        if status in _ABOUT_THE_EVENT:
            raise RefusedError(f"it answered {status}")
        if status // 100 != 2:
            raise UnreachableError(f"it answered {status}")

    def close(self) -> None:
        """Close the connection."""
        if self._session is not None:
            self._runner.run(self._session.close())
        self._runner.close()

    async def _post(self, message: Message, seconds: float) -> int:
        self._session = self._session or aiohttp.ClientSession()
        body, stamp = json.dumps(message).encode(), str(int(time.time()))
        signature = hmac.digest(self._secret, f"{stamp}.".encode() + body, "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": str(message["event_id"]),
            "Hdtd-Timestamp": stamp,
            "Hdtd-Signature": f"sha256={signature}",
        }
        # A redirection would send plates to a host that the configuration does not name.
        async with self._session.post(
            self._url.get_secret_value(),
            data=body,
            headers=headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(seconds),
        ) as response:
            return response.status
