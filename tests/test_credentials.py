"""Cameras' passwords: every way to give one, as a real server receives it."""

import base64
import contextlib
import http.server
import socket
import subprocess
import threading
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from hdtd.commands.common import View
from hdtd.config import load_config
from hdtd.decoding import read_frames
from hdtd.errors import UsageError
from hdtd.sources import RefusedError
from running import ANY_PORT_OPTIONS, HDTD, camera, hdtd, processes, until

PASSWORD = "p@ss:w/r?d#%41 +&=;[\\]'\"$ñ"


@pytest.fixture(scope="module")
def server():
    """An HTTP server that refuses everyone, and notes each login and query that it is sent."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
            heard.append((login.decode(), parse_qs(urlsplit(self.path).query)))
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{running.server_port}", heard
        running.shutdown()


def load(folder, source, **settings):
    (folder / "c.toml").write_text(camera(source, **settings))
    return load_config(folder / "c.toml").cameras["gate"]


def sent(server, own):
    server[1].clear()
    with pytest.raises(RefusedError):
        next(read_frames(own.feed))
    return server[1]


@pytest.mark.parametrize(
    ("login", "settings"),
    [
        ("", {"username": "a.b", "password": PASSWORD}),
        ("", {"username": "a.b", "password_env": "CAMERA_PASSWORD"}),
        ("", {"username": "a.b", "password_file": "secret"}),
        ("a.b@", {"password": PASSWORD}),
        ("a.b:{password}@", {"password": PASSWORD}),
        (f"a.b:{quote(PASSWORD, safe='')}@", {}),
    ],
)
def test_a_password_arrives_as_it_was_given(tmp_path, monkeypatch, server, login, settings):
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)
    (tmp_path / "secret").write_bytes(f"{PASSWORD}\r\n".encode("utf-8-sig"))

    own = load(tmp_path, f"http://{login}{server[0]}/video", **settings)

    assert [login for login, _ in sent(server, own) if login] == [f"a.b:{PASSWORD}"]
    assert "w/r" not in repr(own)


@pytest.mark.parametrize("password", ["pa#ss", "pa/ss?", "p@ss", "a b+c", "100%", "x#y@z"])
def test_raw_punctuation_in_a_url_is_understood(tmp_path, server, password):
    own = load(tmp_path, f"http://admin:{password}@{server[0]}/video?size=2")

    assert sent(server, own)[-1] == (f"admin:{password}", {"size": ["2"]})


def test_a_password_may_go_in_the_query(tmp_path, server):
    url = f"http://{server[0]}/video?user={{username}}&pwd={{password}}"

    own = load(tmp_path, url, username="a b", password=PASSWORD)

    assert sent(server, own)[0] == ("", {"user": ["a b"], "pwd": [PASSWORD]})


def test_a_proxy_in_the_environment_is_not_given_the_camera(tmp_path, monkeypatch, server):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.delenv("no_proxy", raising=False)

        assert sent(server, load(tmp_path, f"http://a:b@{server[0]}/"))[-1][0] == "a:b"


def test_a_new_password_in_the_file_makes_a_new_camera(tmp_path):
    def with_password(password):
        (tmp_path / "secret").write_text(password)
        return load(tmp_path, "rtsp://admin@camera/", password_file="secret")

    assert with_password("old") == with_password("old \n \n") != with_password("new")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("rtsp://admin:hun@ter/2@camera/", {}, "cannot tell where the URL's password ends"),
        ("rtsp://admin:123#hunter2@camera/", {}, "cannot tell where"),
        ("rtsp://admin:hunter2/", {}, "expected a URL with a host"),
        ("rtsp://admin:hunter2@camera/", {"password": "hunter3"}, "only once"),
        ("rtsp://camera/", {"password": "hunter2"}, "needs a username"),
        ("rtsp://a@camera/", {"password": "hunter2\r\nX: y"}, "line break"),
        ("rtsp://a@camera/", {"password": "hunter2" + "#" * 40}, "more than 127 bytes"),
        ("rtsp://a@camera/", {"password": "hunter2", "password_env": "X"}, "only one of"),
        ("rtsp://a@camera/", {"password": ["hunter2"]}, "gate.password: "),
        ("rtsp://a@camera/", {"password_env": "NOT_SET"}, "NOT_SET is not set"),
        ("rtsp://a@camera/", {"password_env": "hunter2"}, "variable is not set"),
        ("rtsp://a@camera/", {"password_file": "absent"}, "absent: No such file"),
        ("rtsp://a@camera/", {"password_file": "two"}, "expected one line"),
        ("rtsp://camera/?p={password}", {}, "no password is set"),
        ("rtsp://camera/?u={username}", {"username": "a", "password": "hunter2"}, "URL has no"),
        ("0", {"username": "a", "password": "hunter2"}, "this is a webcam"),
    ],
)
def test_a_mistake_is_named_without_the_password(tmp_path, source, settings, message):
    (tmp_path / "two").write_text("admin\nhunter2\n")

    with pytest.raises(UsageError, match=message) as error:
        load(tmp_path, source, **settings)

    assert "hun" not in str(error.value).replace(str(tmp_path), "")


def test_only_commands_that_open_cameras_need_their_passwords(tmp_path):
    (tmp_path / "c.toml").write_text(camera("rtsp://a@camera/", password_env="NOT_SET"))

    assert View.of([], [], tmp_path / "c.toml").formats == ()
    assert "NOT_SET" not in hdtd("events", "--config", tmp_path / "c.toml").stderr


def test_a_url_on_the_command_line_leaves_the_process_list(server, parser):
    server[1].clear()
    command = [*HDTD, "run", "--source", f"http://admin:hunter4@{server[0]}/", *ANY_PORT_OPTIONS]
    with (
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as process,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(process.terminate)

        until(lambda: ("admin:hunter4", {}) in server[1])

        lines = [line for pid, parent, line in processes() if process.pid in (pid, parent)]
    assert len(lines) >= 3
    assert "hunter4" not in str(lines)
