"""The entities that Home Assistant makes for a site, without any hand-written YAML."""

import json
import re
from importlib.metadata import version

from hdtd.config import Config


def announcements(config: Config, base: str) -> dict[str, str]:
    """Return each discovery topic's payload, for a site whose topics begin with `base`."""
    assert config.mqtt is not None
    entities: list[tuple[str, str, str, dict[str, object]]] = []
    for name, camera in config.cameras.items():
        live = {"value_template": "{{ 'ON' if value_json.state == 'live' else 'OFF' }}"}
        entities.append(("binary_sensor", "status", name, live | {"device_class": "connectivity"}))
        if camera.reads_plates:
            entities.append(("event", "vehicle", name, {"event_types": ["confirmed", "ended"]}))
        if camera.access is not None:
            entities.append(("event", "access", name, {"event_types": ["access"]}))
    median: dict[str, object] = {
        "value_template": "{{ value_json.median_seconds }}",
        "device_class": "duration",
        "unit_of_measurement": "s",
        "state_class": "measurement",
    }
    entities += [("sensor", "travel", name, median) for name in config.links]

    site = _identifier(base)
    shared = {
        "availability_topic": f"{base}/availability",
        "device": {
            "identifiers": [site],
            "name": f"hdtd {config.daemon.site}",
            "sw_version": version("hdtd"),
        },
    }
    payloads = {}
    for component, kind, name, own in entities:
        entity = _identifier(f"{name}_{kind}")
        names = {
            "name": f"{name} {kind}",
            "unique_id": f"{site}_{entity}",
            "state_topic": f"{base}/{kind}/{name}",
        }
        topic = f"{config.mqtt.discovery_prefix}/{component}/{site}/{entity}/config"
        payloads[topic] = json.dumps(names | shared | own)
    return payloads


def _identifier(name: str) -> str:
    """Keep to the characters that discovery topics allow, and keep different names different."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"-{ord(odd[0]):x}", name.replace("/", "_"))
