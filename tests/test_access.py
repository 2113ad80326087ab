"""Who may reach the page and the API, against real daemons."""

import asyncio
import contextlib
import http.client
import json
import socket
import time
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.sync_api import expect, sync_playwright

from hdtd.config import make_config
from hdtd.errors import UsageError
from hdtd.traffic import write_clip
from hdtd.web import audience, tokens
from hdtd.web.tokens import Token
from programs import need
from running import ANY_PORTS, camera, daemon, until
from test_page import OFFLINE

APP = "https://app.example.org"
SECRET = "0123456789abcdef"
PRIVATE = ["/api/status", "/api/events", "/api/vehicles", "/api/stream", "/api/snapshots/1.jpg"]


@pytest.fixture(scope="module")
def still(parser, tmp_path_factory):
    path = tmp_path_factory.mktemp("still") / "still.mp4"
    write_clip(path, [np.full((240, 320), 90, np.uint8)] * 10, rate=5)
    return path


def serve(folder, source, http):
    ports = ANY_PORTS.partition("[http]")[0] + f"[http]\n{http}\n"
    return daemon(
        folder, "[daemon]\nstate_dir = 'state'\n" + camera(source, loop=True), ports=ports
    )


@pytest.fixture(scope="module")
def local(still, tmp_path_factory):
    http = f"bind = '127.0.0.1:0'\nallowed_origins = '{APP.upper()}:443/'"
    with serve(tmp_path_factory.mktemp("local"), still, http) as running:
        yield running


@pytest.fixture(scope="module")
def exposed(still, tmp_path_factory):
    """As in a container: on all interfaces, and with nothing else said."""
    folder = tmp_path_factory.mktemp("exposed")
    with contextlib.ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HDTD_HTTP_BIND", "0.0.0.0:0")
            running = stack.enter_context(serve(folder, still, f"allowed_origins = ['{APP}']"))
        running.token_file = folder / "state" / "http-token"
        running.token = running.token_file.read_text().strip()
        yield running


def ask(running, path="/api/status", method="GET", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(running.url).netloc)) as client:
        client.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = client.getresponse()
        response.text = "" if path.startswith("/api/stream") else response.read().decode()
        response.close()
        return response


def connect(running):
    return socket.create_connection(("127.0.0.1", urlsplit(running.url).port), timeout=60)


def config_of(folder, **http):
    cameras = {"gate": {"source": "rtsp://127.0.0.1:1/"}}
    return make_config({"daemon": {"state_dir": folder}, "cameras": cameras, "http": http})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "LOCALHOST:8080"}, 200),
        ({"Host": "[::1]:9556"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Origin": APP, "Sec_Fetch_Site": "cross-site"}, 200),
        ({"Host": "rebound.example", "Sec_Fetch_Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"X_Forwarded_For": "192.0.2.1"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": APP + ".other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
    ],
)
def test_on_loopback_other_sites_and_proxies_are_refused(local, headers, status):
    response = ask(local, **headers)
    assert response.status == status
    shared = response.getheader("Access-Control-Allow-Origin")
    assert shared == (APP if headers.get("Origin") == APP else None)


def test_beyond_loopback_a_private_token_is_made_and_needed(exposed):
    assert exposed.token_file.stat().st_mode & 0o777 == 0o600
    assert str(exposed.token_file) in exposed.log.read_text()
    for path in [*PRIVATE, "/page/../api/status", "//api/status", "/api/%73tatus"]:
        for offer in ("", "Bearer ", "Bearer é", f"Bearer {exposed.token[:-1]}"):
            assert ask(exposed, path, Authorization=offer).status in (401, 404), (path, offer)
    assert {ask(exposed, path).status for path in PRIVATE} == {401}

    assert ask(exposed, Authorization=f"bearer {exposed.token}", Host="box.lan").status == 200
    assert ask(exposed, Host="rebound.example", Sec_Fetch_Site="same-origin").status == 401
    assert ask(exposed, f"/api/stream?access_token={exposed.token}").status == 200
    assert ask(exposed, f"/api/status?access_token={exposed.token}").status == 401
    preflight = ask(exposed, method="OPTIONS", Origin=APP)
    assert "Authorization" in preflight.getheader("Access-Control-Allow-Headers")
    assert ask(exposed, method="OPTIONS", Origin="https://other.example").status == 403


def test_probes_and_scrapes_need_no_token_or_known_host(local, exposed):
    for running in (local, exposed):
        running.wait_for("frame")
        for path in ("/metrics", "/healthz", "/readyz"):
            assert ask(running, path, Host="hdtd.default.svc:9556").status == 200


def test_a_cookie_stands_for_the_token_on_this_site_alone(exposed):
    assert ask(exposed, "/api/session", "POST", "wrong").status == 401
    signed = ask(exposed, "/api/session", "POST", f" {exposed.token}\n", Origin=APP)
    cookie, *flags = signed.getheader("Set-Cookie").split("; ")
    assert {"HttpOnly", "SameSite=Strict", "Secure"} <= set(flags)
    assert exposed.token not in cookie
    assert ask(exposed, Cookie=cookie).status == 200
    assert ask(exposed, Cookie=cookie.replace("=", "=1")).status == 401
    assert ask(exposed, Cookie=cookie, Origin="http://other.example").status == 403


def test_a_cookie_ends_with_its_time_or_its_token(monkeypatch):
    cookie = Token(SECRET, "").new_cookie()
    assert Token(SECRET, "").accepts_cookie(cookie)
    assert not Token(SECRET + "x", "").accepts_cookie(cookie)
    monkeypatch.setattr(tokens, "COOKIE_SECONDS", -1)
    assert not Token(SECRET, "").accepts_cookie(Token(SECRET, "").new_cookie())


def test_listed_hosts_need_the_token_and_shut_out_other_names(tmp_path, still):
    (tmp_path / "token").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    http = "bind = '127.0.0.1:0'\ntoken_file = 'token'\nallowed_hosts = ['Cams.lan', '*.site.org']"
    hosts = {"cams.lan:8443": 200, "a.site.org": 200, "192.0.2.1": 200, "evilsite.org": 403}
    with serve(tmp_path, still, http) as running:
        for host, status in hosts.items():
            assert ask(running, Host=host, Authorization=f"Bearer {SECRET}").status == status
        assert ask(running, Host="cams.lan").status == ask(running).status == 401


def test_where_the_token_comes_from(tmp_path, monkeypatch):
    assert Token.of(config_of(tmp_path)) is None
    first = Token.of(config_of(tmp_path, allowed_hosts="proxy.lan"))
    assert Token.of(config_of(tmp_path, bind="[::]:1")).accepts_cookie(first.new_cookie())

    monkeypatch.setenv("HDTD_HTTP_TOKEN", SECRET + "\n")
    assert Token.of(config_of(tmp_path)).matches(SECRET)
    assert not Token.of(config_of(tmp_path, token_file=tmp_path / "http-token")).matches(SECRET)
    with pytest.raises(UsageError, match=r"cannot read the token in .*absent"):
        Token.of(config_of(tmp_path, token_file=tmp_path / "absent"))
    monkeypatch.setenv("HDTD_HTTP_TOKEN", "hunter2")
    with pytest.raises(UsageError, match="HDTD_HTTP_TOKEN: expected a token of 16") as refusal:
        make_config({"cameras": {"gate": {"source": "rtsp://127.0.0.1:1/"}}})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "http",
    [
        {"allowed_origins": "*"},
        {"allowed_origins": "app.example.org"},
        {"allowed_hosts": "https://cams.lan"},
        {"token": "short"},
        {"token": SECRET, "token_file": "token"},
    ],
)
def test_settings_that_would_not_protect_are_refused(tmp_path, http):
    with pytest.raises(UsageError, match=r"expected|not both"):
        config_of(tmp_path, **http)


def test_large_and_malformed_requests_are_refused_and_not_logged(exposed):
    # The first claims a body that never comes, so it is answered from the headers.
    assert ask(exposed, "/api/session", "POST", Content_Length=str(2**40)).status == 413
    assert ask(exposed, "/api/session", "POST", iter([b"x" * 5000])).status == 413
    assert ask(exposed, f"/api/vehicles?plate=AB12CDE&{'x' * 9000}").status == 400
    with connect(exposed) as client:
        client.sendall(f"GET / HTTP/1.1\r\nAuthorization : {exposed.token}\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    log = exposed.log.read_text()
    assert not any(text in log for text in ("AB12CDE", exposed.token, "Traceback"))


def test_idle_and_stalled_clients_stop_neither_frames_nor_probes(local):
    process = psutil.Process(local.process.pid)
    before = process.num_fds()
    with contextlib.ExitStack() as stack:
        for number in range(300):
            client = stack.enter_context(connect(local))
            if number % 30 == 0:
                client.sendall(b"GET /api/stream?previews=1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        local.wait_for_fresh_frame()
        assert local.get("/healthz")[0] == 200
        until(lambda: local.get("/healthz") and process.num_fds() <= before + 210)
    assert json.loads(local.get("/api/status")[1])["cameras"]["gate"]["state"] == "live"


def test_a_stalled_browser_holds_one_picture_and_is_then_cut_off(monkeypatch):
    monkeypatch.setattr(audience, "_STALLED_SECONDS", 0.3)
    listeners, watchers = [], audience.Audience(previews=True)

    async def stream(request):
        with watchers.listening(previews=True) as listener:
            listeners.append(listener)
            return await listener.relay(request, lambda message: True)

    async def stall():
        app = web.Application()
        app.router.add_get("/", stream)
        async with TestServer(app) as server:
            with socket.create_connection((server.host, server.port)) as client:
                client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                deadline = time.monotonic() + 60
                while not listeners or server.runner.server.connections:
                    assert time.monotonic() < deadline
                    watchers.show_preview(bytes(500_000), {"camera": "gate"})
                    await asyncio.sleep(0.01)

    asyncio.run(stall())
    assert not watchers.wants_previews
    assert (len(listeners[0].pictures), listeners[0].messages) == (1, [])


def test_the_page_signs_in_and_out(exposed):
    chromium = need("chromium", "chromium-browser")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        page.goto(exposed.url)
        for token, shown in (("wrong", "#login .fault"), (exposed.token, ".camera")):
            page.get_by_label("Access token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(shown)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        expect(page.locator("#connection")).to_have_text("live")
        page.get_by_text("Sign out").click()
        expect(page.get_by_label("Access token")).to_be_visible()
