"""Keys, and workers that dial in."""

import contextlib
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import zmq

from hdtcore import Hints
from hdtd import wire
from hdtd.commands.watch import subscription
from hdtd.config import make_config
from hdtd.errors import UsageError
from hdtd.keys import ClientKeys, make_pairs, read_pair
from hdtd.models import describe
from hdtd.remote import client, patches, protocol
from hdtd.sockets import connect
from programs import need, need_namespaces
from roadside import live_camera
from running import DIRECT, HDTD, PATIENCE, camera, daemon, hdtd, json_lines, until
from scenery import add_plate, backdrop, read, scene

pytestmark = pytest.mark.usefixtures("parser")

HTTP = '[http]\nbind = "127.0.0.1:0"\n'


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_pairs(folder / name for name in ("daemon", "worker", "viewer", "stranger"))
    return folder


def table(keys, name, bind, clients):
    return (
        f"[{name}]\nbind = '{bind}'\nkey = '{keys}/daemon.key_secret'\n"
        f"clients = ['{keys}/{clients}.key']\n"
    )


def remote_only(keys, bind="tcp://127.0.0.1:0"):
    return "[daemon]\nworkers = 0\n" + table(keys, "remote_workers", bind, "worker")


def options(keys, own, server="daemon"):
    return ["--key", f"{keys}/{own}.key_secret", "--server-key", f"{keys}/{server}.key"]


def client_keys(keys, own):
    return ClientKeys.read(keys / f"{own}.key_secret", keys / "daemon.key")


def logged(log, pattern):
    return until(lambda: re.search(pattern, log.read_text()))[1]


def door(running):
    return logged(running.log, r"workers may join at (\S+)")


@contextlib.contextmanager
def worker(log, *arguments, prefix=()):
    with log.open("w") as errors:
        process = subprocess.Popen([*prefix, *HDTD, "worker", *arguments], stderr=errors)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Impostor:
    """A worker that says whatever the test wants."""

    def __init__(self, context, keys, endpoint):
        self.socket = context.socket(zmq.DEALER)
        self.socket.rcvtimeo = 1000 * PATIENCE
        connect(self.socket, endpoint, client_keys(keys, "worker"))
        self.digest = describe("plates").digest

    def say(self, message):
        self.socket.send_multipart(protocol.encode(message))

    def hear(self, kind):
        while not isinstance(message := protocol.decode(self.socket.recv_multipart()), kind):
            pass
        return message

    def take_parcel(self):
        def next_parcel():
            if not self.socket.poll(300):
                self.say(protocol.Hello((self.digest,)))
                return None
            message = protocol.decode(self.socket.recv_multipart())
            return message if isinstance(message, protocol.Parcel) else None

        return until(next_parcel)

    def answer(self, number, *plates):
        self.say(protocol.Answer(number, wire.Parsed({self.digest: [*plates]}, {self.digest: 0})))


@pytest.fixture(scope="module")
def site(keys, tmp_path_factory):
    """A daemon with keys and no worker of its own."""
    folder = tmp_path_factory.mktemp("site")
    ports = table(keys, "publish", "tcp://127.0.0.1:0", "viewer") + HTTP
    with live_camera() as source:
        source.picture = scene()
        settings = remote_only(keys).replace("\n", "\nstate_dir = 'state'\n", 1)
        with daemon(
            folder, settings + camera(source.url), ports, keys=client_keys(keys, "viewer")
        ) as running:
            yield running


@pytest.fixture
def impostor(site, keys):
    context = zmq.Context()
    yield lambda: Impostor(context, keys, door(site))
    context.destroy(linger=0)
    until(lambda: site.metrics()["hdtd_workers_remote"] == 0)


def test_keygen_makes_private_pairs_and_replaces_none(tmp_path):
    made = hdtd("keygen", tmp_path / "new/a", tmp_path / "new/b.key")
    secret = tmp_path / "new/a.key_secret"
    pair = read_pair(secret)

    with pytest.raises(UsageError, match=r"a\.key exists"):
        make_pairs([tmp_path / "new/c", tmp_path / "new/a"])

    names = ["a.key", "a.key_secret", "b.key", "b.key_secret"]
    assert made.stdout.split() == [f"{tmp_path}/new/{name}" for name in names]
    assert sorted(path.name for path in secret.parent.iterdir()) == names
    assert secret.stat().st_mode & 0o777 == 0o600
    secret.write_bytes(b"\xef\xbb\xbf" + secret.read_bytes().replace(b"\n", b"\r\n"))
    assert read_pair(secret) == pair


@pytest.mark.parametrize(
    ("publish", "fault"),
    [
        ({"bind": "tcp://0.0.0.0:5556"}, "would show every plate"),
        ({"bind": "tcp://*:5556"}, "would show every plate"),
        ({"bind": "tcp://[::]:5556"}, "would show every plate"),
        ({"key": "daemon.key_secret"}, "give both"),
        ({"key": "daemon.key", "clients": "viewer.key"}, "holds only a public key"),
        ({"key": "daemon.key_secret", "clients": ["gone.key"]}, "gone.key: No such file"),
        ({"key": "daemon.key_secret", "clients": [__file__]}, "expected a key"),
    ],
)
def test_unsafe_or_faulty_keys_are_refused(keys, publish, fault):
    settings = {"publish": publish, "cameras": {"a": {"source": "rtsp://camera.example/"}}}
    with pytest.raises(UsageError, match=fault):
        make_config(settings, origin=keys / "hdtd.toml")


@pytest.mark.parametrize(
    ("own", "server", "fault"),
    [
        ("viewer", "daemon", None),
        ("worker", "daemon", "not among its clients"),
        ("viewer", "stranger", "--server-key"),
        (None, None, "give --key and --server-key"),
    ],
)
def test_only_a_listed_key_can_watch(site, keys, own, server, fault):
    given = options(keys, own, server) if own else []

    result = hdtd("watch", site.endpoint, "--count", 1, *given)

    assert (result.returncode, len(json_lines(result.stdout))) == ((1, 0) if fault else (0, 1))
    assert (fault or "") in result.stderr


def test_one_worker_serves_two_shards_and_leaves_without_losing_a_frame(site, keys, tmp_path):
    settings = remote_only(keys) + camera(__file__, "of-another-shard")
    with daemon(tmp_path, settings, arguments=["--shard", "hdtd-1/2"]) as empty:
        assert empty.get("/readyz")[0] == 503
        doors = ["--connect", door(site), "--connect", door(empty), "--http", "127.0.0.1:0"]
        lost = site.get("/metrics")[1].partition('reason="worker_died"} ')[2].split()[0]
        with worker(tmp_path / "worker.log", *doors, *options(keys, "worker")) as process:
            probes = "http://127.0.0.1:" + logged(tmp_path / "worker.log", r"on port (\d+)")
            assert DIRECT.open(f"{probes}/healthz").status == 200
            with pytest.raises(urllib.error.HTTPError, match="503"):
                DIRECT.open(f"{probes}/readyz")

            car = site.wait_for("vehicle")
            until(lambda: empty.get("/readyz")[0] == 200)
            assert DIRECT.open(f"{probes}/readyz").status == 200
            assert site.metrics()["hdtd_workers_remote"] == 1
            process.send_signal(signal.SIGTERM)

            assert process.wait(PATIENCE) == 0
        assert empty.metrics()["hdtd_workers_ready"] == site.metrics()["hdtd_workers_ready"] == 0
    assert f'reason="worker_died"}} {lost}' in site.get("/metrics")[1]
    assert (car["text"], DIRECT.open(site.url + car["snapshot"]).status) == ("KT482XA", 200)
    assert "has left" in site.log.read_text()


@pytest.mark.parametrize(
    ("own", "model", "fault"),
    [("viewer", "plates", "not among its clients"), ("worker", "faces", "the models differ")],
)
def test_a_worker_with_another_key_or_model_is_told_so(site, keys, faces, own, model, fault):
    before = site.metrics()["hdtd_workers_refused_total"]

    result = hdtd("worker", "--connect", door(site), "--parser", model, *options(keys, own))

    assert (result.returncode, fault in result.stderr.splitlines()[-1]) == (1, True)
    assert site.metrics()["hdtd_workers_refused_total"] > before


@pytest.mark.parametrize(
    ("frames", "fault"),
    [
        ([b"hdtd/0", b"anything"], "the protocols differ: 'hdtd/0'"),
        ([protocol.VERSION], "two parts"),
        ([protocol.VERSION, b"\xc1"], "malformed"),
        (protocol.encode(protocol.Verdict()), "does not send"),
    ],
)
def test_another_protocol_or_nonsense_is_refused(impostor, frames, fault):
    peer = impostor()

    peer.socket.send_multipart(frames)

    assert fault in peer.hear(protocol.Verdict).refusal


def test_impossible_late_and_oversized_answers_cost_one_frame_each(site, impostor):
    liar = impostor()
    liar.answer(liar.take_parcel().number, replace(read("BAD1"), confidence=float("nan")))
    assert "not possible plates" in until(lambda: liar.hear(protocol.Verdict).refusal)

    glutton = impostor()
    glutton.take_parcel()
    glutton.socket.send_multipart([protocol.VERSION, bytes(protocol.MOST_ANSWER_BYTES + 1)])

    honest = impostor()
    parcel = honest.take_parcel()
    honest.answer(parcel.number - 1, read("LATE1"))
    honest.answer(parcel.number, read("GUD1"))
    honest.say(protocol.Goodbye())

    site.wait_for("frame", lambda own: any(plate["text"] == "GUD1" for plate in own["plates"]))
    assert not re.search("BAD1|LATE1", str(site.messages) + site.log.read_text())


def test_a_worker_that_fails_is_passed_over_for_a_while(site, impostor):
    peer = impostor()
    number, failed_at = peer.take_parcel().number, time.monotonic()
    peer.say(protocol.Answer(number, wire.Failed("MemoryError\nforged line")))

    peer.answer(peer.take_parcel().number)

    assert time.monotonic() - failed_at > 2
    assert "'MemoryError\\nforged line'" in site.log.read_text()
    peer.say(protocol.Goodbye())


def test_a_reload_takes_keys_away(site, impostor):
    config, peer = site.log.with_name("hdtd.toml"), impostor()
    settings, reloads = config.read_text(), site.metrics()["hdtd_config_reloads_total"]
    peer.say(protocol.Hello((peer.digest,)))
    assert peer.hear(protocol.Verdict).refusal is None

    for count, text in enumerate([settings.replace("worker.key", "stranger.key"), settings], 1):
        config.write_text(text)
        site.process.send_signal(signal.SIGHUP)
        until(lambda count=count: site.metrics()["hdtd_config_reloads_total"] == reloads + count)
        if text != settings:
            peer.say(protocol.Hello((peer.digest,)))
            assert "no longer among" in peer.hear(protocol.Verdict).refusal


def test_a_subscriber_whose_key_is_removed_is_cut_off_and_the_others_come_back(keys, tmp_path):
    listed = tmp_path / "clients"
    listed.mkdir()
    for name in ("viewer", "stranger"):
        shutil.copy(keys / f"{name}.key", listed)
    ports = table(keys, "publish", "tcp://127.0.0.1:0", "viewer") + HTTP
    ports = ports.replace(f"{keys}/viewer.key", "clients")
    settings = remote_only(keys) + camera("http://127.0.0.1:1/", parsers=["faces"])  # never opened
    with (
        daemon(tmp_path, settings, ports, keys=client_keys(keys, "viewer")) as running,
        subscription(running.endpoint, [""], client_keys(keys, "stranger")) as removed,
    ):
        assert removed.poll(1000 * PATIENCE)
        (listed / "stranger.key").unlink()
        running.process.send_signal(signal.SIGHUP)
        logged(running.log, "(reloaded)")
        since = time.time()
        running.wait_for("status", lambda own: own["published_at"] > since)

        while removed.poll(200):
            assert msgpack.unpackb(removed.recv_multipart()[1])["published_at"] < since
        assert running.metrics()["hdtd_config_reload_ok"]


def test_a_worker_follows_every_address_of_a_name(monkeypatch):
    answers = [OSError(), ["127.0.0.2", "127.0.0.3", "::1"], OSError(), ["::1"]]
    seen = []

    def look_up(host, port, **_):
        seen.append(until(lambda: directories)[0].endpoints)
        if not answers:
            raise SystemExit  # which ends the thread
        if isinstance(answer := answers.pop(0), OSError):
            raise answer
        return [(0, 0, 0, "", (own, port)) for own in answer]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(client, "_LOOK_UP_SECONDS", 0)
    monkeypatch.setattr("threading.excepthook", lambda _: None)
    directories = []
    directories.append(client.Directory([("shards.example", 7)]))
    until(lambda: len(seen) == 5)

    both = {"tcp://127.0.0.2:7", "tcp://127.0.0.3:7"}
    assert seen[1:] == [set(), both, both, {"tcp://[::1]:7"}]


def test_a_tracked_plate_travels_as_a_small_patch_and_reads_the_same(parser):
    image = backdrop((1080, 1920))
    add_plate(image, centre=(1800, 60), width=160)
    (whole,) = parser.parse(image)
    job = wire.Job(1920, 1080, {"plates": Hints((), (whole.corners,))})

    parcel = protocol.Parcel(1, job, False, patches.cut(job, image[..., None], 90))
    (here,), (there,) = (
        parser.parse(own, job.hints["plates"]) for own in (image, patches.paste(parcel))
    )

    assert len(protocol.encode(parcel)[1]) < image.size / 100
    assert there.text == here.text == "KT482XA"
    # Compression may tip one end to another proposal; a misplaced patch would move every corner.
    moves = np.abs(np.subtract(there.corners, here.corners))
    assert moves.max(axis=1).min() < 0.5
    assert moves.max() < 4


def test_a_frame_in_colour_travels_whole():
    image = np.dstack([backdrop((48, 64), seed) for seed in range(3)])
    job = wire.Job(64, 48, {"horse": Hints(((0, 0, 4, 4),))})

    arrived = patches.paste(protocol.Parcel(1, job, True, patches.cut(job, image, 90)))

    assert np.abs(arrived.astype(int) - image).mean() < 6


@contextlib.contextmanager
def two_hosts():
    """Give the prefixes that run a command in either of two networks, joined by a link `wire`."""
    ip = need_namespaces()
    with contextlib.ExitStack() as stack:
        holders = [
            stack.enter_context(
                subprocess.Popen(
                    [need("unshare"), "--net", "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
            )
            for _ in range(2)
        ]
        for holder in holders:  # its echo shows that its namespace exists
            holder.stdin.write(b"\n")
            holder.stdin.flush()
            holder.stdout.readline()
        hosts = [[need("nsenter"), f"--target={holder.pid}", "--net"] for holder in holders]

        def configure(host, command):
            subprocess.check_call([*hosts[host], ip, *command.split()])

        configure(0, f"link add wire type veth peer name wire netns {holders[1].pid}")
        for host in (0, 1):
            configure(host, f"address add 192.0.2.{host + 1}/24 dev wire")
            configure(host, "link set wire up")
            configure(host, "link set lo up")
        yield *hosts, configure


def test_a_worker_on_another_network_comes_back_after_its_link_is_cut(keys, clip, tmp_path):
    ports = f"[publish]\nbind = 'ipc://{tmp_path}/pub'\n" + HTTP
    settings = remote_only(keys, "tcp://192.0.2.1:5557") + camera(clip, loop=True)
    arguments = ["--connect", "tcp://192.0.2.1:5557", *options(keys, "worker")]
    with (
        two_hosts() as (near, far, configure),
        daemon(tmp_path, settings, ports, prefix=near) as running,
        worker(tmp_path / "worker.log", *arguments, prefix=far),
    ):
        running.wait_for("frame", lambda frame: frame["plates"])

        configure(1, "link set wire down")
        logged(running.log, "the worker at (192.0.2.2) stopped answering")
        logged(tmp_path / "worker.log", "(it does not answer)")
        configure(1, "link set wire up")

        running.wait_for_fresh_frame()
        assert running.log.read_text().count("has joined") == 2
