// One camera's card: its picture, its state, its counts, and the drawing of a new zone or line.

import { copyOf, element } from "./dom.js";
import { Overlay } from "./overlay.js";

const ADVICE = {
  zone: "Click the corners of the zone. Then paste this into the configuration and reload it.",
  line: "Click both ends of the line. The arrow is the way that counts as “in”.",
};

const tomlKey = (name) => (/^[A-Za-z0-9_-]+$/.test(name) ? name : JSON.stringify(name));

export class Camera {
  constructor(name) {
    this.name = name;
    this.card = copyOf("camera");
    this.canvas = this.find("canvas");
    this.find("h2").textContent = name;
    this.canvas.addEventListener("click", (click) => this.addPoint(click));
    this.card.addEventListener("click", ({ target }) => {
      const { draw, act } = target.dataset;
      if (draw) this.sketch = { kind: draw, points: [] };
      if (act === "undo") this.sketch.points.pop();
      if (act === "close") this.sketch = null;
      if (act === "copy") this.copy();
      this.showSketch();
    });
  }

  find(selector) {
    return this.card.querySelector(selector);
  }

  showStatus(status, pseudonymous) {
    const { state, reason, fps, latency_seconds: latency, size, lines } = (this.status = status);
    this.find(".state").textContent = this.find(".state").dataset.state = state;
    this.find(".pace").textContent = fps ? `${size.join("×")} · ${Math.round(fps)} fps · ${Math.round(1000 * latency)} ms` : "";
    const hidden = pseudonymous ? "No pictures are shown in pseudonymous mode" : "";
    this.find(".cover").textContent = state === "live" ? hidden : (reason ?? state);
    this.find("footer").hidden = !status.parsers.includes("plates");
    this.find(".counts").replaceChildren(
      ...Object.entries(lines).map(([name, { counts }]) =>
        element("li", name, ...Object.entries(counts).flatMap(([way, count]) => [element("b", count), way])),
      ),
    );
    this.paint();
  }

  async showPreview(frame) {
    const picture = Object.assign(new Image(), { src: `data:image/jpeg;base64,${frame.jpeg}` });
    await picture.decode();
    Object.assign(this, { picture, frame }).paint();
  }

  paint() {
    const [width, height] = this.status.size ?? [16, 9];
    this.canvas.width = Math.round((this.canvas.clientWidth || 960) * devicePixelRatio);
    this.canvas.height = Math.round((this.canvas.width * height) / width);
    const overlay = new Overlay(this.canvas);
    if (this.picture) overlay.pen.drawImage(this.picture, 0, 0, ...overlay.size);
    for (const zone of Object.entries(this.status.zones)) overlay.zone(...zone);
    for (const line of Object.entries(this.status.lines)) overlay.line(...line);
    if (this.frame) overlay.results(this.frame);
    const { kind, points = [] } = this.sketch ?? {};
    if (points.length > 1) overlay[kind](this.newName(), { polygon: points, points, forward: "in" });
    overlay.handles(points);
  }

  addPoint({ offsetX, offsetY }) {
    if (!this.sketch) return;
    const { kind, points } = this.sketch;
    if (kind === "line" && points.length === 2) points.length = 0;
    const shares = [offsetX / this.canvas.clientWidth, offsetY / this.canvas.clientHeight];
    points.push(shares.map((share) => Math.round(1000 * Math.min(Math.max(share, 0), 1)) / 1000));
  }

  showSketch() {
    const kind = this.sketch?.kind, toml = this.toml();
    for (const button of this.card.querySelectorAll("[data-draw]")) button.ariaPressed = button.dataset.draw === kind;
    this.find(".drawing").hidden = !kind;
    this.find(".drawing .note").textContent = ADVICE[kind] ?? "";
    Object.assign(this.find("pre"), { textContent: toml, hidden: !toml });
    this.find("[data-act=copy]").disabled = !toml;
    this.paint();
  }

  // Browsers offer navigator.clipboard only on localhost and over HTTPS.
  copy() {
    getSelection().selectAllChildren(this.find("pre"));
    document.execCommand("copy");
  }

  newName() {
    const { kind } = this.sketch;
    let number = 1;
    while (`${kind}${number}` in this.status[`${kind}s`]) number += 1;
    return `${kind}${number}`;
  }

  toml() {
    const { kind, points = [] } = this.sketch ?? {};
    if (points.length < (kind === "line" ? 2 : 3)) return "";
    const list = `[${points.map((point) => `[${point.join(", ")}]`).join(", ")}]`;
    const body = kind === "line" ? `points = ${list}\nforward = "in"\nbackward = "out"` : `polygon = ${list}`;
    return `[cameras.${tomlKey(this.name)}.${kind}s.${this.newName()}]\n${body}\n`;
  }
}
