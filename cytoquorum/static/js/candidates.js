// The live preview of a field's candidates. Each change of a setting, and each click, goes to the server in turn.

import { distanceTo, draw, objectAt, onPick, showProblem } from "./field_view.js";

const element = (id) => document.getElementById(id);
const form = element("search");
const um = Number(form.dataset.um);
let shown = null; // the server's last reply
let radius = 6;
let queue = Promise.resolve();
let newest = 0;
let pointed = null; // where the pointer is
let first = null; // the first of the two clicks that join or split: { object, place }

function send(values = {}) {
  const number = ++newest;
  element("found").ariaBusy = true;
  for (const button of element("cutting").elements) button.disabled = true;
  queue = queue.then(async () => {
    try {
      let reply = await post(values);
      while (reply.waiting && number === newest) {
        await new Promise((resume) => setTimeout(resume, 120));
        reply = await post({});
      }
      if (!reply.waiting) render(reply);
      showProblem("");
    } catch (error) {
      showProblem(error.message);
      if (!shown) element("found").textContent = "No preview";
    }
    if (number !== newest) return;
    element("found").ariaBusy = false;
    for (const button of element("cutting").elements) button.disabled = false;
  });
}

async function post(values) {
  const headers = { Accept: "application/json", "X-CSRFToken": document.body.dataset.csrf };
  const request = fetch(form.dataset.url, { method: "POST", headers, body: new URLSearchParams(values) });
  const gone = { error: "This field has been removed, or you no longer coordinate its study." };
  const read = (response) => (response.status === 404 ? gone : response.json());
  const reply = await request.then(read).catch(() => ({ error: "The site does not answer. That change was not saved." }));
  if (reply.error) throw new Error(reply.error);
  return reply;
}

function render(reply) {
  shown = reply;
  const { diameters, found, added, cut, size } = reply;
  const at = (share) => diameters[Math.round(share * (diameters.length - 1))];
  radius = diameters.length ? Math.max(at(0.5) / 2, 3) : 6;
  const layers = [...element("key").children].map((key) => {
    const objects = reply[key.dataset.layer];
    key.hidden = !objects.length;
    return { objects, colour: key.style.getPropertyValue("--colour"), style: objects === reply.removed ? "crossed" : "" };
  });
  draw(layers, radius);
  foretell(pointed);

  const count = (found.length + added.length).toLocaleString("en");
  const plural = count === "1" ? "" : "s";
  element("found").textContent = cut.length ? `${cut.length.toLocaleString("en")} cut out, ${count} new` : `${count} candidate${plural}`;
  const inUm = um && form.elements.unit.value === "um";
  const across = (share) => Number((at(share) * (inUm ? um : 1)).toPrecision(2));
  const sizes = diameters.length ? `Most are ${across(0.1)} to ${across(0.9)} ${inUm ? "µm" : "pixels"} across. ` : "";
  element("sizes").textContent = `${sizes}Cutouts are ${size} pixels wide.`;
}

const HINTS = {
  pick: "Click an outline to remove it, or a missed object to add it.",
  join: "Click the two parts of a nucleus, one after the other.",
  split: "Click the centres of two nuclei that share an outline, one after the other.",
};
const [ADDS, REMOVES, BLOCKED] = ["#56b4e9", "#d55e00", "#ffffff"];
const tool = () => element("tools").querySelector(":checked").value;

// What a click at a place would do: in words, as objects to mark, and as the server's action on its places.
function intent(place) {
  const hit = objectAt([...shown.found, ...shown.added, ...shown.cut], place);
  if (shown.cut.includes(hit)) return { says: "That object is in the study already. You can exclude it under Images.", marks: [hit], colour: BLOCKED };
  if (tool() === "pick") {
    if (hit) return { says: "Click to remove this object.", marks: [hit], colour: REMOVES, action: "remove", places: [hit] };
    // Where two removed parts meet lies the centre of the nucleus that they were.
    const removed = objectAt(shown.removed, place);
    const onSeam = shown.removed.filter((one) => distanceTo(one, place) < radius / 2).length > 1;
    const onCross = removed && Math.hypot(removed.x - place.x, removed.y - place.y) < radius / 8;
    if (removed && (onCross || !onSeam)) return { says: "Click to bring this object back.", marks: [removed], action: "restore", places: [removed] };
    return { says: "Click to add an object here.", marks: [place], action: "add", places: [place] };
  }
  if (!first) return hit ? { says: `Click to ${tool()} this object.`, marks: [hit], first: { object: hit, place } } : {};
  const { object } = first;
  if (tool() === "join" && hit && Math.hypot(hit.x - object.x, hit.y - object.y) > 0)
    return { says: "Click to join these two.", marks: [object, hit], action: "join", places: [object, hit] };
  if (tool() === "split" && distanceTo(object, place) < 0 && Math.hypot(place.x - first.place.x, place.y - first.place.y) > 1) {
    const [x, y, dx, dy] = [(place.x + first.place.x) / 2, (place.y + first.place.y) / 2, place.x - first.place.x, place.y - first.place.y];
    const length = (object.reach || radius) / Math.hypot(dx, dy);
    const line = { outline: [-length, length].map((way) => [x - way * dy, y + way * dx]) };
    return { says: "Click to split it along this line.", marks: [object, line], action: "split", places: [object, first.place, place] };
  }
  return {};
}

function foretell(place) {
  pointed = place;
  const { says, marks = first ? [first.object] : [], colour = ADDS } = shown && place ? intent(place) : {};
  const waiting = `Now click the ${tool() === "join" ? "other part" : "other nucleus's centre"}, or anywhere else to cancel.`;
  draw([{ objects: marks, colour, style: "filled" }], radius, "marked");
  const text = says ?? (first ? waiting : HINTS[tool()]);
  if (element("hint").textContent !== text) element("hint").textContent = text;
}

onPick((place) => {
  if (!shown) return;
  const meant = intent(place);
  first = meant.first ?? null;
  if (meant.action) send([["action", meant.action], ...meant.places.flatMap(({ x, y }, n) => [[`x${n}`, x], [`y${n}`, y]])]);
  foretell(meant.action ? null : place);
}, foretell);
element("tools").addEventListener("change", () => foretell((first = null)));
foretell(null);

// The sizes stay what they were. Without a pixel size they can't be converted, and are found anew.
function convertDiameters(unit) {
  for (const input of form.querySelectorAll("[name$=diameter]")) {
    input.value = input.value && um ? Number((input.value * (unit === "um" ? um : 1 / um)).toPrecision(4)) : "";
    edited.add(input.name);
  }
}

// Only the settings that were edited on this page are saved, since someone else may be changing the others.
const edited = new Set();
form.addEventListener("change", ({ target }) => {
  edited.add(target.name);
  if (target.name.endsWith("diameter")) edited.add("unit");
  if (target.name === "unit") convertDiameters(target.value);
  if (form.reportValidity()) send([...new FormData(form), ...[...edited].map((name) => ["edited", name])]);
});
form.addEventListener("submit", (event) => event.preventDefault());
send();
