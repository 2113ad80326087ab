"""The live page, in Chromium."""

import re
import tomllib

import pytest
from playwright.sync_api import expect, sync_playwright

from hdtd.config import make_config
from programs import need
from running import camera, daemon

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
NAME = "<img src=x onerror=alert(1)>"
AS_ON_PLAIN_HTTP = "delete Navigator.prototype.clipboard"


def test_the_page_shows_searches_and_draws(tmp_path, clip, traffic):
    chromium = need("chromium", "chromium-browser")
    (tmp_path / "staff.csv").write_text(
        "plate,name\n" + "".join(f"{text},{NAME}\n" for text in traffic.texts)
    )
    settings = camera(clip, "north", loop=True) + "lines.kerb.points = [[0, 0.62], [1, 0.62]]\n"
    settings += (
        camera(clip, "south")
        + "[lists.staff]\nfile = 'staff.csv'\n[links.road]\nfrom = 'north'\nto = 'south'\n"
    )
    expect.set_options(timeout=30_000)
    with daemon(tmp_path, settings) as running, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.add_init_script(AS_ON_PLAIN_HTTP)
        page.goto(running.url)
        north = page.locator(".camera").first

        expect(north.locator(".pace")).to_contain_text("960×540")  # noqa: RUF001
        expect(north.locator(".counts")).to_have_text(re.compile(r"kerb[1-9]in0out"))
        expect(page.locator(".link [data-field=samples]")).to_have_text("0")
        expect(page.locator("#vehicles .badge").first).to_have_text(NAME)
        expect(page.locator("#vehicles img").first).not_to_have_js_property("naturalWidth", 0)
        road = "canvas => canvas.getContext('2d').getImageData(5, canvas.height / 2, 1, 1).data[1]"
        assert north.locator("canvas").evaluate(road) > 50

        page.get_by_label("Plate").fill("zzzzzz")
        expect(page.locator("#nothing")).to_have_text("No vehicle matches.")
        page.get_by_label("Plate").fill(traffic.texts[0][1:5].lower())
        expect(page.locator("#vehicles .plate").first).to_have_text(traffic.texts[0])

        drawn, box = "", north.locator("canvas").bounding_box()
        for kind, count in (("zone", 3), ("line", 2)):
            north.get_by_text(f"Draw {kind}").click()
            for x, y in [(0.25, 0.25), (0.75, 0.25), (0.5, 0.75)][:count]:
                north.locator("canvas").click(
                    position={"x": x * box["width"], "y": y * box["height"]}
                )
            drawn += north.locator("pre").inner_text()
        north.get_by_text("Copy").click()
        page.get_by_label("Plate").clear()
        page.get_by_label("Plate").press("ControlOrMeta+v")
        assert page.get_by_label("Plate").input_value().startswith("[cameras.north.lines.line1]")

        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        running.process.terminate()
        expect(page.locator("#connection")).to_have_text("offline")

    layout = make_config(tomllib.loads(camera(clip, "north") + drawn)).cameras["north"].layout
    assert layout.zones[0].polygon[2] == pytest.approx((0.5, 0.75), abs=0.01)
    assert layout.lines[0].end == pytest.approx((0.75, 0.25), abs=0.01)
    assert faults == []
    assert all(url.startswith((running.url, "data:")) for url in requests)
