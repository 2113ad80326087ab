// The recent vehicles, and the search through the stored ones.

import { copyOf, fetchJson } from "./dom.js";

const PAGE = 60, MOST_ROWS = 200;
const [list, form, nothing, older] = ["vehicles", "search", "nothing", "older"].map((id) => document.getElementById(id));
const rows = new Map();
let searches = 0, oldest = 0, typing;

function row(event) {
  const item = copyOf("vehicle"), seen = new Date(1000 * event.first_seen);
  const today = seen.toDateString() === new Date().toDateString();
  const facts = [event.camera, event.direction, `${Math.floor(100 * event.confidence)}%`];
  item.querySelector(".plate").textContent = event.text;
  item.querySelector(".note").textContent = facts.filter(Boolean).join(" · ");
  item.querySelector("time").textContent = today ? seen.toLocaleTimeString() : seen.toLocaleString();
  item.querySelector(".badge").textContent = event.match ? event.match.name || event.match.list : "";
  if (event.snapshot) {
    const crop = Object.assign(new Image(), { src: `.${event.snapshot}`, alt: "", onerror: () => crop.remove() });
    item.querySelector(".crop").append(crop);
  }
  return item;
}

// A vehicle has one row, which its later event replaces.
function add(event, where) {
  const key = `${event.camera}/${event.id}`, before = rows.get(key);
  if (before && before.event.event_id >= event.event_id) return;
  const item = row(event);
  if (before) before.item.replaceWith(item);
  else list[where](item);
  rows.set(key, { event, item });
  nothing.textContent = "";
}

export async function search({ more = false } = {}) {
  const mine = ++searches, query = new URLSearchParams(new FormData(form));
  let events = [], remark = form.plate.value ? "No vehicle matches." : "No vehicles yet.";
  try {
    ({ events } = await fetchJson(`api/vehicles?${query}&limit=${PAGE}&before=${more ? oldest : 0}`));
  } catch (error) {
    remark = error.message;
  }
  if (mine !== searches) return;
  if (!more) {
    list.replaceChildren();
    rows.clear();
  }
  events.forEach((event) => add(event, "append"));
  oldest = events.at(-1)?.event_id ?? oldest;
  older.hidden = events.length < PAGE;
  nothing.textContent = rows.size ? "" : remark;
}

export function showVehicle(event) {
  if (form.plate.value || rows.size > MOST_ROWS) search();
  else if ([event.camera, ""].includes(form.camera.value)) add(event, "prepend");
}

export function offerCameras(names) {
  form.camera.replaceChildren(form.camera.firstElementChild, ...names.map((name) => new Option(name, name)));
}

form.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, 150);
});
form.addEventListener("submit", (submission) => submission.preventDefault());
older.addEventListener("click", () => search({ more: true }));
