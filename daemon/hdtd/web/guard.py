"""Who may see plates and pictures: the checks of a request's host, origin and token."""

import ipaddress
import re
from collections.abc import Iterator

from aiohttp import web
from aiohttp.typedefs import Handler

from hdtd.sections import is_loopback
from hdtd.web.settings import HttpSection
from hdtd.web.tokens import COOKIE_SECONDS, Token

MAX_BODY_BYTES = 4096

_OPEN_TO_ALL = ("/metrics", "/healthz", "/readyz")
_SESSION = "/api/session"
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Last-Event-ID",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}


class Guard:
    """Stands before every route. With no token, the server must be bound to loopback."""

    def __init__(self, http: HttpSection, token: Token | None) -> None:
        self._hosts, self._origins, self._token = http.allowed_hosts, http.allowed_origins, token
        framers = " ".join(self._origins) or "'none'"
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'self'; img-src 'self' data:; base-uri 'none'; "
                f"form-action 'self'; frame-ancestors {framers}"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",  # an erased picture must not linger in a browser
            "Vary": "Origin",
        }

    def install(self, app: web.Application) -> None:
        """Add the checks, and the routes by which a browser signs in and out."""
        app.middlewares.append(self._check)
        app.on_response_prepare.append(self._add_headers)
        app.router.add_get(_SESSION, self._session)
        if self._token is not None:
            app.router.add_post(_SESSION, self._sign_in)
            app.router.add_delete(_SESSION, self._sign_out)

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (size := request.content_length or 0) > MAX_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
        if request.path in _OPEN_TO_ALL:
            return await handler(request)
        self._check_host(request)
        # The page's own files hold nothing, and any site may link to them.
        if request.path != "/" and not request.path.startswith("/page/"):
            self._check_origin(request)
            if request.method == "OPTIONS":
                return web.Response(status=204, headers=_PREFLIGHT)
            if request.path != _SESSION and not self._is_authorised(request):
                raise _unauthorised("give the token, as Authorization: Bearer TOKEN")
        return await handler(request)

    def _check_host(self, request: web.Request) -> None:
        """Refuse another site's name: it may have been pointed here to read the answers."""
        host = re.sub(r"\.?(:\d+)?$", "", request.headers.get("Host", "localhost").lower())
        host = host.strip("[]")
        local = is_loopback(host) or host.endswith(".localhost")
        if self._token is None:
            proxied = any(name in request.headers for name in ("Forwarded", "X-Forwarded-For"))
            allowed = local and not proxied
        else:  # such a site has no token or cookie, so any name will do until some are listed
            listed = any(_fits(host, pattern) for pattern in self._hosts or ("*",))
            allowed = local or listed or _is_address(host)
        if not allowed:
            raise web.HTTPForbidden(
                text="to come by this name or through a proxy, add the name to http.allowed_hosts\n"
            )

    def _check_origin(self, request: web.Request) -> None:
        """Refuse what a browser asks on behalf of another site."""
        origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
        if origin is None:
            allowed = site not in ("cross-site", "same-site")
        else:  # a proxy may have changed the host, but not what the browser says of the site
            own = site == "same-origin" or origin.partition("://")[2] == request.host.lower()
            allowed = own or origin in self._origins
        if not allowed:
            raise web.HTTPForbidden(
                text="to ask from another site, add its origin to http.allowed_origins\n"
            )

    def _is_authorised(self, request: web.Request) -> bool:
        return (
            self._token is None
            or any(map(self._token.matches, _offered_tokens(request)))
            or self._is_signed_in(request)
        )

    def _is_signed_in(self, request: web.Request) -> bool:
        token = self._token
        return token is not None and token.accepts_cookie(
            request.cookies.get(token.cookie_name, "")
        )

    async def _session(self, request: web.Request) -> web.Response:
        return web.json_response({"signed_in": self._is_signed_in(request)})

    async def _sign_in(self, request: web.Request) -> web.Response:
        assert self._token is not None
        if not self._token.matches((await request.read()).decode(errors="replace")):
            raise _unauthorised("that is not this daemon's token")
        return self._cookie_response(request, self._token.new_cookie(), COOKIE_SECONDS)

    async def _sign_out(self, request: web.Request) -> web.Response:
        return self._cookie_response(request, "", 0)

    def _cookie_response(self, request: web.Request, value: str, seconds: int) -> web.Response:
        assert self._token is not None
        response = web.Response(status=204)
        response.set_cookie(
            self._token.cookie_name,
            value,
            max_age=seconds,
            path="",  # so the browser takes the API's, under whatever prefix a proxy gives it
            httponly=True,
            samesite="Strict",
            secure=request.headers.get("Origin", "").startswith("https://"),
        )
        return response

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)
        response.headers["Server"] = "hdtd"
        if (origin := request.headers.get("Origin")) in self._origins:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Credentials"] = "true"


def _offered_tokens(request: web.Request) -> Iterator[str]:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield token
    if request.path == "/api/stream":  # a browser's EventSource cannot set a header
        yield from request.query.getall("access_token", [])


def _unauthorised(text: str) -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(text=f"{text}\n", headers={"WWW-Authenticate": "Bearer"})


def _fits(host: str, pattern: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
