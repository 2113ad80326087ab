// The live page: it polls the status, and listens for everything else while it can be seen.

import { Camera } from "./camera.js";
import { copyOf, element, fetchJson } from "./dom.js";
import { askForToken } from "./login.js";
import { offerCameras, search, showVehicle } from "./vehicles.js";

const byId = (id) => document.getElementById(id);
const cameras = new Map(), links = new Map(), mismatched = new Set();
let layout, stream;

function duration(seconds) {
  const whole = Math.round(seconds);
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

function showTravel(travel) {
  const styles = { samples: String, match_rate: (rate) => `${Math.round(100 * rate)}%` };
  for (const cell of links.get(travel.link)?.querySelectorAll("dd") ?? []) {
    const value = travel[cell.dataset.field];
    cell.textContent = value === null ? "–" : (styles[cell.dataset.field] ?? duration)(value);
  }
  mismatched[travel.key_mismatch ? "add" : "delete"](travel.link);
}

function build(status) {
  [cameras, links].forEach((map) => map.clear());
  for (const name of Object.keys(status.cameras)) cameras.set(name, new Camera(name));
  for (const [name, { from, to }] of Object.entries(status.links)) {
    const card = copyOf("link");
    card.querySelector("h2").textContent = `Travel time: ${name}`;
    card.querySelector(".route").textContent = `${from.join(", ")} → ${to.join(", ")}`;
    links.set(name, card);
  }
  byId("cameras").replaceChildren(...[...cameras.values()].map((camera) => camera.card));
  byId("links").replaceChildren(...links.values());
  byId("site").textContent = status.site;
  byId("traffic").hidden = !status.store;
  offerCameras([...cameras.keys()]);
}

function* alerts(status) {
  if (status.store?.ok === false) yield "The store cannot write. Events still go out, but are not kept.";
  for (const [name, { fault, problems }] of Object.entries(status.lists)) {
    if (fault) yield `List ${name}: ${fault}. The last good list is in force.`;
    else if (problems.length) yield `List ${name}: ${problems[0]}${problems.length > 1 ? ", and more" : ""}.`;
  }
  for (const [name, { fault }] of Object.entries(status.sinks)) if (fault) yield `${name}: ${fault}.`;
  for (const name of mismatched) yield `${name}: the other site hashes its plates with another key.`;
}

function listen() {
  stream = new EventSource("api/stream?previews=1");
  const on = (type, show) => stream.addEventListener(type, ({ data }) => show(JSON.parse(data)));
  on("preview", (frame) => cameras.get(frame.camera)?.showPreview(frame));
  on("vehicle", showVehicle);
  on("travel", showTravel);
  stream.onopen = () => byId("traffic").hidden || search();
}

async function poll() {
  let state = "live";
  try {
    const status = await fetchJson("api/status");
    const present = JSON.stringify([status.run_id, Object.keys(status.cameras), status.links, !status.store]);
    if (present !== layout) build(status); // after a restart, or a reload of the configuration
    layout = present;
    cameras.forEach((camera, name) => camera.showStatus(status.cameras[name], status.pseudonymous));
    const lines = [...alerts(status)];
    if (lines.join("") !== byId("alerts").textContent) byId("alerts").replaceChildren(...lines.map((line) => element("li", line)));
    if (!document.hidden && (stream?.readyState ?? EventSource.CLOSED) === EventSource.CLOSED) listen();
  } catch (error) {
    if (error.status === 401) {
      stream?.close();
      return askForToken();
    }
    state = "offline";
    cameras.forEach((camera) => camera.showStatus({ ...camera.status, state, reason: "The daemon does not answer", fps: null }));
  }
  byId("connection").textContent = byId("connection").dataset.state = state;
  setTimeout(poll, 1000);
}

// Previews are made only while someone is listening, so a hidden tab stops.
document.addEventListener("visibilitychange", () => document.hidden && stream?.close());
poll();
