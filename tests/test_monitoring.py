"""The alerts and the dashboard, on a real Prometheus that scrapes a daemon with real faults."""

import json
import re
import signal
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from monitoring import DEPLOY, logged, prometheus_api, shipped
from programs import need
from roadside import live_camera, webhook
from running import camera, daemon, until
from scenery import scene

ALERTS = {
    rule["alert"]: rule["expr"]
    for group in shipped("prometheus/alerts.yml")["groups"]
    for rule in group["rules"]
}
DASHBOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if "targets" in panel}
SITE = """
[cameras.gate.lines.entry]
points = [[0.1, 0.5], [0.9, 0.5]]
[daemon]
workers = 1
state_dir = "state"
[lists.staff]
file = "staff.csv"
[links.through]
from = "gate"
to = "yard"
[webhooks.barrier]
secret = "long enough"
"""


@pytest.fixture(scope="module")
def site(parser, tmp_path_factory):
    """One camera is frozen and one lost, the webhook is down, and the list and file get broken."""
    program, folder = need("prometheus"), tmp_path_factory.mktemp("site")
    (folder / "staff.csv").write_text("plate\nAB1234\n")
    with live_camera() as gate, live_camera() as yard, webhook() as barrier:
        gate.picture, yard.picture, barrier.status = scene(), None, 503
        cameras = camera(gate.url) + camera(yard.url, "yard")
        with daemon(folder, f'{cameras}{SITE}url = "{barrier.url}"\n') as running:
            command = [program, f"--config.file={scraping(running.url, folder)}"]
            command += [f"--storage.tsdb.path={folder}/data", "--web.listen-address=127.0.0.1:0"]
            with logged(command, folder / "prometheus.log") as prometheus:
                until(lambda: barrier.tries)
                (folder / "staff.csv").write_bytes(b"\0\xff not a list")
                (folder / "hdtd.toml").write_text("[cameras")
                running.process.send_signal(signal.SIGHUP)
                prometheus.says("Server is ready")
                url = "http://" + re.search(r'"Listening on" address=(\S+)', prometheus.said())[1]

                def query(expression):
                    found = prometheus_api(url, "query", query=expression)["result"]
                    return [(sample["metric"], float(sample["value"][1])) for sample in found]

                until(lambda: query("count_over_time(hdtd_build_info[1m]) > 2"))
                until(lambda: query("ALERTS"))
                yield SimpleNamespace(running=running, query=query, url=url)


def scraping(url, folder):
    """Write the shipped settings, but quicker, for this daemon, and with a cluster's label."""
    settings = shipped("prometheus/prometheus.yml")
    settings["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in settings["rule_files"]]
    [job], [in_cluster] = (
        own["scrape_configs"] for own in (settings, shipped("kubernetes/monitoring/scrape.yml"))
    )
    assert job["job_name"] == in_cluster["job_name"]
    job["static_configs"] = [{"targets": [url.removeprefix("http://")]}]
    job["relabel_configs"] = in_cluster["relabel_configs"]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    return folder / "prometheus.yml"


def as_grafana_asks(expression, instance=".+", camera=".+"):
    for name, value in {"instance": instance, "camera": camera, "__rate_interval": "1m"}.items():
        expression = expression.replace(f"${name}", value)
    return expression


def promtool(*arguments, text=None):
    command = [need("promtool"), *arguments]
    done = subprocess.run(command, cwd=DEPLOY, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_on_its_fault_alone():
    cases = (DEPLOY / "prometheus/alerts.test.yml").read_text()

    promtool("test", "rules", "prometheus/alerts.test.yml")
    assert set(re.findall(r'alertname="(\w+)"', cases)) == set(ALERTS)


def test_prometheus_takes_the_shipped_settings():
    promtool("check", "config", "prometheus/prometheus.yml", "kubernetes/monitoring/scrape.yml")


def test_the_metrics_follow_prometheus_conventions(site):
    promtool("check", "metrics", text=site.running.get("/metrics")[1])


@pytest.mark.parametrize("alert", ALERTS)
def test_every_alert_has_data_once_its_thresholds_are_taken_off(site, alert):
    expression, thresholds = re.subn(r" (>|==) [\d.]+", "", ALERTS[alert])

    assert thresholds
    assert site.query(expression)


@pytest.mark.parametrize("title", PANELS)
def test_every_panel_has_data(site, title):
    for target in PANELS[title]["targets"]:
        assert site.query(as_grafana_asks(target["expr"]))


def test_every_panel_follows_the_choice_of_a_daemon(site):
    for panel in PANELS.values():
        for target in panel["targets"]:
            assert not site.query(as_grafana_asks(target["expr"], instance="another")), target


def test_the_dashboard_offers_the_daemon_and_its_cameras(site):
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        selector = {"match[]": as_grafana_asks(series)}
        offered[variable["name"]] = prometheus_api(site.url, f"label/{label}/values", **selector)

    assert offered == {
        "instance": [site.running.url.removeprefix("http://")],
        "camera": ["gate", "yard"],
    }


def test_real_faults_raise_their_alerts(site):
    expected = {
        ("HdtdCameraLost", "yard"),
        ("HdtdEventsUndelivered", None),
        ("HdtdListBroken", None),
        ("HdtdReloadFailed", None),
        ("HdtdSinkUnreachable", None),
    }

    until(
        lambda: expected <= {(of["alertname"], of.get("camera")) for of, _ in site.query("ALERTS")}
    )
    rules = [rule for own in prometheus_api(site.url, "rules")["groups"] for rule in own["rules"]]
    assert {rule["health"] for rule in rules} <= {"ok", "unknown"}
    assert "error expanding template" not in json.dumps(rules)


def test_a_frozen_picture_raises_its_alert_when_the_wait_is_cut_short(site):
    [(labels, _)] = until(lambda: site.query(ALERTS["HdtdPictureFrozen"].replace("300", "2")))

    assert labels["camera"] == "gate"


@pytest.mark.parametrize(
    ("title", "count"),
    [("Daemons down", 0), ("Cameras lost", 1), ("Reloads failed", 1), ("Lists broken", 1)],
)
def test_the_top_row_counts_the_faults(site, title, count):
    expression = as_grafana_asks(PANELS[title]["targets"][0]["expr"])

    until(lambda: site.query(expression) == [({}, count)])


def test_the_autoscaler_asks_for_no_worker_while_the_daemon_has_enough(site):
    [rule] = shipped("kubernetes/monitoring/adapter.yml")["rules"]["external"]
    [(labels, _)] = site.query(rule["seriesQuery"])
    expression = rule["metricsQuery"].replace("<<.Series>>", labels["__name__"])
    expression = expression.replace("<<.LabelMatchers>>", f'namespace="{labels["namespace"]}"')

    until(lambda: site.query(expression) == [({}, 0)])
    until(lambda: site.query(expression.replace("/ 0.7", "/ 1e-9") + " > 0"))
