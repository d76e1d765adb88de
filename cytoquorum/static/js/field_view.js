// A field's picture with outlines on it: zooming, drawing, and picking a place by mouse, finger or keyboard.

const element = (id) => document.getElementById(id);
const field = element("field");
const { width, height } = field.viewBox.baseVal;
const NEAR_MISS = 4; // pixels of the screen
let zoom = 1;
let markRadius = 6;

// Each layer is { objects: [{ x, y, outline }], colour, style }. One path a layer keeps 50,000 objects quick.
export function draw(layers, radius = markRadius, group = "shapes") {
  markRadius = radius;
  const paths = layers.flatMap(({ objects, colour, style = "" }) => {
    const d = objects.map(style === "crossed" ? cross : outline).join("");
    return [path({ d, class: "shadow" }), path({ d, class: style, stroke: colour, color: colour })];
  });
  element(group).replaceChildren(...paths);
}

function path(attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", "path");
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function outline({ x, y, outline: corners }) {
  const r = markRadius;
  return corners ? `M${corners.join("L")}Z` : `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
}

function cross({ x, y }) {
  const r = markRadius * 0.4;
  return `M${x - r},${y - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;
}

// How far a place is from an object's outline as it is drawn: negative inside it.
export function distanceTo({ x, y, outline: corners }, place) {
  if (!corners) return Math.hypot(x - place.x, y - place.y) - markRadius;
  let [least, inside] = [Infinity, false];
  let [u, v] = [corners.at(-1)[0] - place.x, corners.at(-1)[1] - place.y];
  for (const corner of corners) {
    const [dx, dy] = [corner[0] - place.x - u, corner[1] - place.y - v];
    const along = Math.min(1, Math.max(0, -(u * dx + v * dy) / (dx * dx + dy * dy || 1)));
    least = Math.min(least, (u + along * dx) ** 2 + (v + along * dy) ** 2);
    if (v > 0 !== v + dy > 0 && u - (v * dx) / dy > 0) inside = !inside;
    [u, v] = [u + dx, v + dy];
  }
  return Math.sqrt(least) * (inside ? -1 : 1);
}

// The object whose line is under a place, or else the one around it, or else one that it just misses.
export function objectAt(objects, place) {
  const screenPixel = 1 / field.getScreenCTM().a;
  let [best, least] = [null, NEAR_MISS * screenPixel];
  for (const one of objects) {
    one.reach ??= Math.max(0, ...(one.outline ?? []).map(([x, y]) => Math.hypot(x - one.x, y - one.y)));
    if (Math.abs(one.y - place.y) > (one.reach || markRadius) + least) continue;
    const distance = distanceTo(one, place);
    const miss = distance < 0 ? Math.min(-distance, screenPixel) : distance;
    if (miss < least) [best, least] = [one, miss];
  }
  return best;
}

// `hover` is told where a pick would land, or null.
export function onPick(pick, hover = () => {}) {
  const pointer = { x: width / 2, y: height / 2 };
  const movePointer = (dx, dy) => {
    pointer.x = Math.min(width, Math.max(0, pointer.x + dx));
    pointer.y = Math.min(height, Math.max(0, pointer.y + dy));
    const r = markRadius * 1.5;
    element("pointer").setAttribute("d", `M${pointer.x - r},${pointer.y}h${2 * r}m${-r},${-r}v${2 * r}`);
    hover({ ...pointer });
  };
  const follow = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(field.getScreenCTM().inverse());
    movePointer(x - pointer.x, y - pointer.y);
  };
  // A click's own place is rounded to whole pixels, and could lie on another object than the one that was shown.
  for (const type of ["pointermove", "pointerdown"]) field.addEventListener(type, follow);
  let last = null;
  field.addEventListener("click", (click) => {
    // The second of a double click would take back what the first did.
    const isDouble = click.detail > 1 && last && Math.hypot(click.x - last.x, click.y - last.y) < 2 * NEAR_MISS;
    last = click;
    if (!isDouble) pick({ ...pointer });
  });
  field.addEventListener("pointerleave", () => hover(null));
  field.addEventListener("focus", () => movePointer(0, 0));
  field.addEventListener("keydown", (event) => {
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (arrow) {
      movePointer(...arrow.map((way) => way * markRadius * (event.shiftKey ? 5 : 0.5)));
      element("pointer").scrollIntoView({ block: "nearest", inline: "nearest" });
    } else if (event.key === "Enter") pick({ ...pointer });
    else return;
    event.preventDefault();
  });
}

export function showProblem(text) {
  Object.assign(element("problem"), { textContent: text, hidden: !text });
}

function zoomBy(factor) {
  const frame = element("field-window");
  const middle = (start, shown, whole) => (start + shown / 2) / whole;
  const x = middle(frame.scrollLeft, frame.clientWidth, frame.scrollWidth);
  const y = middle(frame.scrollTop, frame.clientHeight, frame.scrollHeight);
  zoom = Math.min(32, Math.max(1, zoom * factor));
  field.style.setProperty("--zoom", zoom);
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

element("zoom-in").onclick = () => zoomBy(2);
element("zoom-out").onclick = () => zoomBy(1 / 2);
element("outlines").onchange = ({ target }) => (element("shapes").style.display = target.checked ? "" : "none");
