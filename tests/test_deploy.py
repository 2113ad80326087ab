"""The Dockerfile, compose file, unit and manifests: their own commands and settings, really run.

Each test has a network to itself, so the example cameras' names lead nowhere.
"""

import base64
import json
import re
import shlex
import shutil
import socket
import subprocess
import time
import tomllib
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml

from monitoring import DEPLOY, prometheus_api, shipped
from programs import need
from running import DIRECT, PATIENCE, hdtd, json_lines, until
from sandbox import Sandbox, private_network

TOKEN = "a-token-of-the-operators-own"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
IMAGE = dict(re.findall(r"^([A-Z]+) (.+)", DOCKERFILE, re.MULTILINE))
UNIT = dict(re.findall(r"^(\w+)=(.*)", (DEPLOY / "hdtd.service").read_text(), re.MULTILINE))


@pytest.fixture(autouse=True)
def _network(parser):
    with private_network():
        yield


def assignments(line):
    return dict(pair.split("=") for pair in line.replace("$PATH", "/usr/bin").split())


def container(folder, *, environment=None, writable=(), **mounts):
    """Return a sandbox with the image's settings, and its entry point."""
    environment = assignments(IMAGE["ENV"]) | {"HOME": IMAGE["WORKDIR"]} | (environment or {})
    writable = {IMAGE["VOLUME"], *writable}
    box = Sandbox(folder, environment, writable=writable, cwd=IMAGE["WORKDIR"], **mounts)
    return box, json.loads(IMAGE["ENTRYPOINT"])


def get(port, path, token=None):
    """Return the status and text, or None. The address is one that a loopback bind would miss."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(f"http://127.0.0.2:{port}{path}", headers=headers)
    try:
        with DIRECT.open(request, timeout=PATIENCE) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return None, ""


def answers(server, port, path):
    def well():
        server.said()  # fails at once, with the log, if the server has died
        return get(port, path)[0] == 200

    until(well)


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_image_runs_the_demo_behind_a_token_with_only_its_volume_writable(tmp_path):
    box, entry = container(tmp_path / "image")
    health = json.loads(IMAGE["HEALTHCHECK"].partition(" CMD ")[2])
    port = IMAGE["EXPOSE"]
    assert box.run(*health).returncode == 1

    with box.serve(*entry, *json.loads(IMAGE["CMD"])) as server:
        answers(server, port, "/readyz")
        token = re.search(r"token +(\w+)", server.said())[1]

        assert box.run(*health).returncode == 0
        assert get(port, "/metrics")[0] == 200
        assert get(port, "/api/status")[0] == 401
        assert get(port, "/api/status", token)[0] == 200
        server.says("as rendered")


def test_the_image_is_built_from_all_that_the_wheel_needs_and_is_not_root():
    allowed = re.findall(r"^!(.+)", (DEPLOY.parent / ".dockerignore").read_text(), re.MULTILINE)
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    needed = [*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], "pyproject.toml"]
    needed.append(project["project"]["readme"])
    [image] = shipped("kubernetes/kustomization.yaml")["images"]

    assert {Path(path).parts[0] for path in needed} == set(allowed)
    assert IMAGE["USER"] == "10001:10001"
    assert image["newTag"] == project["project"]["version"]
    assert shipped("compose.yaml")["services"]["hdtd"]["image"] == f"hdtd:{image['newTag']}"


@pytest.fixture
def deploy(tmp_path):
    """A copy to fill in, without the secrets of whoever runs the tests."""
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets*"))


def services(deploy):
    command = [need("docker-compose"), "--file", deploy / "compose.yaml", "config"]
    # Its output doubles each dollar sign, so that it can be read again.
    return yaml.safe_load(output(*command).replace("$$", "$"))["services"]


def mounts(service):
    """Return a service's mounts as a sandbox takes them."""
    volumes = service["volumes"]
    return {
        "readable": {own["target"]: own["source"] for own in volumes if own["type"] == "bind"},
        "writable": [own["target"] for own in volumes if own["type"] == "volume"]
        + service["tmpfs"],
    }


def test_compose_opens_nothing_to_the_network_and_makes_no_account(deploy):
    found = services(deploy)
    grafana = found["grafana"]

    assert {port["host_ip"] for own in found.values() for port in own["ports"]} == {"127.0.0.1"}
    assert grafana["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_compose_gives_grafana_its_dashboard_and_prometheus(deploy):
    found = services(deploy)
    files = mounts(found["grafana"])["readable"]
    seen = {Path(path).parent.name: Path(source).read_text() for path, source in files.items()}
    home = found["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    [source] = yaml.safe_load(seen["datasources"])["datasources"]
    [provider] = shipped("grafana/dashboards.yml")["providers"]

    assert source["url"] == f"http://prometheus:{found['prometheus']['ports'][0]['target']}"
    assert str(Path(home).parent) == provider["options"]["path"]
    assert json.loads(Path(files[home]).read_text())["panels"]


def test_compose_runs_the_daemon_for_prometheus_and_a_subscriber_with_a_key(deploy, tmp_path):
    config = deploy / "config/hdtd.toml"
    config.write_text(re.sub(r"^# (\w+ = |\[)", r"\1", config.read_text(), flags=re.MULTILINE))
    (deploy / "secrets.env").write_text("CAMERA_PASSWORD=pa$sword #1\n")
    found = services(deploy)
    own, scraper = found["hdtd"], found["prometheus"]
    box, entry = container(
        tmp_path / "hdtd", environment=own["environment"], hosts=["gate.example"], **mounts(own)
    )
    beside = Sandbox(tmp_path / "prometheus", {}, hosts=list(found), **mounts(scraper))
    http, publish = (port["target"] for port in own["ports"])
    url = f"http://127.0.0.1:{scraper['ports'][0]['target']}"

    assert own["environment"] == {"CAMERA_PASSWORD": "pa$sword #1"}
    assert box.run(*entry, "keygen", "keys/daemon", "keys/viewer").returncode == 0
    with (
        box.serve(*entry, *own["command"]) as server,
        beside.serve(need("prometheus"), *scraper["command"]) as prometheus,
    ):
        answers(server, http, "/readyz")
        token = box.outside("/data/hdtd/http-token").read_text().strip()
        assert get(http, "/api/status", token)[0] == 200
        assert first_message(publish, box.outside("/data/keys"))["camera"] == "gate"

        prometheus.says("Server is ready")
        until(lambda: prometheus_api(url, "query", query="hdtd_build_info")["result"])
        assert prometheus_api(url, "rules")["groups"]


def first_message(port, keys):
    options = ["--key", keys / "viewer.key_secret", "--server-key", keys / "daemon.key"]
    [message] = json_lines(hdtd("watch", f"tcp://127.0.0.2:{port}", *options, "--count", 1).stdout)
    return message


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    analyze, unit = need("systemd-analyze"), DEPLOY / "hdtd.service"
    box = Sandbox(tmp_path / "host", {}, writable=["/tmp", "/run"])

    verdict = box.run(analyze, "verify", "--man=no", "--recursive-errors=no", unit)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    output(analyze, "security", "--offline=true", "--threshold=20", unit)  # in tenths


def test_the_unit_starts_feeds_the_watchdog_and_reloads(tmp_path):
    etc = shutil.copytree(DEPLOY.parent / "configs", tmp_path / "etc")
    config = (etc / "gate.toml").rename(etc / "hdtd.toml")
    state = f"/var/lib/{UNIT['StateDirectory']}"
    box = Sandbox(
        tmp_path / "host",
        assignments(UNIT["Environment"])
        | {"HOME": state, "NOTIFY_SOCKET": "@manager", "WATCHDOG_USEC": "400000"},
        writable=["/tmp", state, f"/var/cache/{UNIT['CacheDirectory']}"],
        readable={"/etc/hdtd": etc},
        hosts=["camera.example"],
    )

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0manager")
        manager.settimeout(PATIENCE)

        def hear(word):
            until(lambda: word in manager.recv(4096).decode().split())

        with box.serve(*shlex.split(UNIT["ExecStart"])) as server:
            hear("READY=1")
            hear("WATCHDOG=1")
            config.write_text(config.read_text().replace("cameras.gate", "cameras.renamed"))
            output(*shlex.split(UNIT["ExecReload"].replace("$MAINPID", str(server.main().pid))))
            hear("RELOADING=1")
            hear("READY=1")

            with DIRECT.open("http://127.0.0.1:9556/metrics") as response:
                assert b'hdtd_source_up{camera="renamed"}' in response.read()
            assert any(box.outside(state).iterdir())


@pytest.fixture
def cluster(deploy):
    """The objects that kustomize makes once the secrets are there, by kind and name."""
    secrets = deploy / "kubernetes/secrets"
    hdtd("keygen", *(secrets / name for name in ("daemon", "worker", "viewer")))
    (secrets / "http-token").write_text(TOKEN + "\n")
    (secrets / "camera-password").write_text("p@ss/word\n")
    objects = yaml.safe_load_all(output(need("kubectl"), "kustomize", secrets.parent))
    return {(own["kind"], own["metadata"]["name"]): own for own in objects}


def pod(cluster, kind, name, folder):
    """Return the sandbox, command line and container of a workload's pod, named as the folder."""
    spec = cluster[kind, name]["spec"]["template"]["spec"]
    [own] = spec["containers"]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    readable, writable = {}, []
    for mount in own["volumeMounts"]:
        match volumes.get(mount["name"]):
            case {"configMap": {"name": source}}:
                files = cluster["ConfigMap", source]["data"]
            case {"secret": {"secretName": source}}:
                data = cluster["Secret", source]["data"]
                files = {key: base64.b64decode(value).decode() for key, value in data.items()}
            case _:
                writable.append(mount["mountPath"])
                continue
        readable[mount["mountPath"]] = project(files, folder.with_name(source))
    fields = {"metadata.name": folder.name}
    environment = {
        variable["name"]: fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        for variable in own.get("env", ())
    }
    hosts = [name for kind, name in cluster if kind == "Service"] + ["south.example"]
    box, entry = container(
        folder, environment=environment, readable=readable, writable=writable, hosts=hosts
    )
    arguments = [re.sub(r"\$\((\w+)\)", lambda of: environment[of[1]], own) for own in own["args"]]
    return box, entry + arguments, own


def project(files, folder):
    """Lay out a Secret or ConfigMap, or a new version of it, as the kubelet does."""
    version = folder / f"..{time.time_ns()}"
    version.mkdir(parents=True)
    for name, text in files.items():
        (version / name).write_text(text)
        (version / name).chmod(0o440)
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").rename(folder / "..data")
    return folder


def pass_probes(server, container):
    """Wait for each probe of a container to pass, and return its ports by name."""
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        request = container[probe]["httpGet"]
        answers(server, ports[request["port"]], request["path"])
    return ports


def test_a_worker_pod_joins_a_shard_which_takes_its_own_cameras(cluster, deploy, tmp_path):
    shard_box, shard_command, shard = pod(cluster, "StatefulSet", "hdtd", tmp_path / "hdtd-1")
    worker_box, worker_command, worker = pod(cluster, "Deployment", "hdtd-worker", tmp_path / "w")

    with worker_box.serve(*worker_command) as helper, shard_box.serve(*shard_command) as server:
        ports = pass_probes(server, shard)
        pass_probes(helper, worker)
        metrics = get(ports["http"], "/metrics")[1]

        assert "hdtd_workers_remote 1.0" in metrics
        assert re.findall(r'hdtd_source_up\{camera="(\w+)"', metrics) == ["south"]
        assert get(ports["http"], "/api/status")[0] == 401
        assert get(ports["http"], "/api/status", TOKEN)[0] == 200
        assert first_message(ports["publish"], deploy / "kubernetes/secrets")["camera"] == "south"

        project({"staff.csv": "plate\nAB1234\n"}, tmp_path / "hdtd-lists")
        until(lambda: 'hdtd_list_entries{list="staff"} 1.0' in get(ports["http"], "/metrics")[1])
    assert {
        own["name"]: own["port"] for own in cluster["Service", "hdtd"]["spec"]["ports"]
    } == ports


def test_the_shards_divide_by_their_number_and_the_autoscaler_has_its_metric(deploy, request):
    shards = deploy / "kubernetes/shards.yaml"
    shards.write_text(shards.read_text().replace("replicas: 2", "replicas: 40"))
    cluster = request.getfixturevalue("cluster")
    template = cluster["StatefulSet", "hdtd"]["spec"]["template"]
    [metric] = cluster["HorizontalPodAutoscaler", "hdtd-worker"]["spec"]["metrics"]
    [rule] = shipped("kubernetes/monitoring/adapter.yml")["rules"]["external"]

    assert template["spec"]["containers"][0]["args"][-1] == "$(POD_NAME)/40"
    assert template["metadata"]["labels"] == cluster["Service", "hdtd"]["spec"]["selector"]
    assert metric["external"]["metric"]["name"] == rule["name"]["as"]
