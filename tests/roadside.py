"""Servers on loopback for the daemon to talk to: a camera, a webhook and a broker."""

import contextlib
import http.server
import json
import queue
import socket
import subprocess
import threading
import time

import cv2
from paho.mqtt import client as paho

from programs import need
from running import until
from scenery import backdrop

_PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


@contextlib.contextmanager
def _serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}/"
        yield server
        server.picture = None
        server.shutdown()


class _Quiet(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def live_camera():
    """An MJPEG camera that shows its `picture`, and hangs up while that is None.

    The pictures in `coming` take its place in turn, one to a frame.
    """

    class Handler(_Quiet):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                while (picture := self.server.picture) is not None:
                    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                    self.wfile.write(_PART % (len(jpeg), jpeg))
                    if self.server.coming:
                        self.server.picture = self.server.coming.pop(0)
                    time.sleep(0.05)

    with _serving(Handler) as server:
        server.picture, server.coming = backdrop(), []
        yield server


@contextlib.contextmanager
def webhook():
    """A receiver that answers with its `status`. `taken` has the headers and body of each 200."""

    class Handler(_Quiet):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
            self.server.tries += 1
            if status == 200:
                self.server.taken.append((self.headers, body))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with _serving(Handler) as server:
        server.status, server.tries, server.taken = 200, 0, []
        server.events = lambda: [json.loads(body) for _, body in server.taken]
        yield server


class Broker:
    """Mosquitto, which keeps its sessions while it is stopped."""

    def __init__(self, folder, settings=""):
        self._program = need("mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._settings = folder / "mosquitto.conf"
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
            f"max_queued_messages 0\npersistence true\npersistence_location {folder}/\n{settings}"
        )
        self._clients = []

    def __enter__(self):
        self._process = subprocess.Popen(
            [self._program, "-c", self._settings], stderr=subprocess.DEVNULL
        )

        def answers():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        until(answers)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def listen(self, topic):
        """Return a list that grows by each message, also those that waited through an outage."""
        heard, subscribed = [], queue.SimpleQueue()
        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, f"test{len(self._clients)}", clean_session=False
        )
        client.on_message = lambda _client, _data, message: heard.append(message)
        client.on_subscribe = lambda *_: subscribed.put(True)
        client.reconnect_delay_set(0.1, 0.2)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self._clients.append(client)
        subscribed.get(timeout=10)
        return heard

    def publish(self, topic, payload):
        self._clients[-1].publish(topic, payload, qos=1).wait_for_publish(10)
