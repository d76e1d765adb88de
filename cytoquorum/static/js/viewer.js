// Shows one picture at a time: the composite, and beside it each channel in grey. The page's script decides which.

import { Explorer, fetchAhead, fetchInTurn, imageFrom, loadLibrary, tileFrom } from "./tiles.js";

const element = (id) => document.getElementById(id);
const CHANNEL_KEYS = "qwert";
const PALETTE_KEY = `palette ${element("labelling")?.dataset.seat}`;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MOST_ZOOM = 8; // times the fitted size, or for a large picture the screen's pixels to one of its own
const scratch = document.createElement("canvas");

let cutout = null; // as `prepare` gave it
// What the observer has made of it. Zoom 1 fits the frame, and x and y are in its pixels, from its centre.
let view = null; // { picture, zoom, x, y, gain, off }
let changed = false;
let safePalette = Boolean(element("palette")) && localStorage.getItem(PALETTE_KEY) === "on";
let explorer = null; // pans and zooms a large picture, once its library has come
let lastPrepared = null;

// Fetch and decode ahead of time, so that showing costs one frame.
export function prepare(picture) {
  const prepared = { ...picture, ahead: new Map() };
  if (lastPrepared) lastPrepared.next = prepared;
  lastPrepared = prepared;
  return decoded(prepared);
}

async function decoded(picture) {
  picture.fetched = picture.src.startsWith("/") ? fetchInTurn(picture.src) : imageFrom(picture.src);
  const image = Object.assign((await picture.fetched) ?? new Image(), { alt: "The image to label", draggable: false, hidden: false });
  let broken = !image.naturalWidth;
  if (picture.tiles && !broken) {
    picture.overview = await tileFrom(image, picture, 0, 0, 0).catch(() => null);
    broken = !picture.overview;
  }
  if (broken) Object.assign(picture, { tiles: null, channels: [], um: null });
  if (!picture.tiles) Object.assign(picture, { width: image.naturalWidth, height: image.naturalHeight / (picture.channels.length || 1) });
  return Object.assign(picture, { image, broken });
}

// Everyone starts each image from the same display.
export function show(prepared) {
  cutout = prepared;
  view = standardView();
  changed = false;
  explorer?.close();
  explorer = null;
  draw();
  if (prepared.tiles) explore(prepared);
  else requestAnimationFrame(() => sharpenNext(prepared));
}

function sharpenNext(picture) {
  const isWanted = () => picture === cutout && explorer?.state !== "loading";
  if (picture.next?.tiles) fetchAhead(picture.next, fit(picture.next), isWanted);
}

const standardView = () => ({ picture: cutout, zoom: 1, x: 0, y: 0, gain: 1, off: new Set() });

// The screen's pixels to one of a picture's, when it just fits the frame.
const fit = ({ width, height }) => Math.min(element("frame").clientWidth / width, element("frame").clientHeight / height);

async function explore(picture) {
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))); // The overview is painted first.
  await loadLibrary(element("viewer").dataset.library);
  if (picture !== cutout || explorer) return;
  explorer = new Explorer(element("gestures"), picture, MOST_ZOOM, {
    onOpen: lead,
    onDraw(scale, x, y) {
      if (view.picture !== picture || !fit(picture)) return;
      Object.assign(view, { zoom: snapped(scale / fit(picture)), x, y });
      draw();
    },
    onSharp: () => sharpenNext(picture),
  });
}

// Keep the view within the picture, and take the explorer along.
function lead() {
  const { picture, zoom } = view;
  const scale = fit(picture) * zoom;
  if (!scale) return;
  const within = (place, room) => Math.max(-room, Math.min(room, place));
  view.x = within(view.x, Math.max(0, picture.width - element("frame").clientWidth / scale) / 2);
  view.y = within(view.y, Math.max(0, picture.height - element("frame").clientHeight / scale) / 2);
  if (picture.tiles) explorer?.goTo(scale, view.x, view.y);
}

new ResizeObserver(() => {
  if (!view?.picture.tiles) return;
  lead();
  draw();
}).observe(element("frame"));

// Whether the observer has seen anything that the others don't by default. Zoom shows nothing new.
export const displayChanged = () => changed;

function draw() {
  const { picture, zoom, x, y, gain, off } = view;
  const { channels, width, height, tiles } = picture;
  const wider = picture !== cutout;
  const adjusted = gain !== 1 || off.size > 0 || wider;
  changed ||= adjusted || (safePalette && channels.length > 0);

  const properties = { zoom, x, y, gain, width, height, panels: channels.length };
  for (const [name, value] of Object.entries(properties)) element("views").style.setProperty(`--${name}`, value);
  element("panels").hidden = !channels.length;
  element("broken").hidden = !picture.broken;
  element("views").classList.toggle("tiled", Boolean(tiles));
  element("views").classList.toggle("whole", !channels.length);
  if (channels.length) drawChannels();
  else if (tiles) paintTiles(mainCanvas(), 0);
  else element("picture").replaceChildren(...(picture.broken ? [] : [picture.image]));
  element("gestures").hidden = element("detail").hidden = !tiles;
  if (tiles) element("detail").dataset.is = explorer?.state === "sharp" && zoom > 1 ? "" : (explorer?.state ?? "loading");
  element("mark").hidden = element("toggle-mark").hidden = !cutout.mark;
  drawScaleBar();

  element("cutout-box").hidden = !wider;
  Object.assign(element("wider"), { hidden: !cutout.wider, ariaPressed: wider });
  element("reset").disabled = !adjusted && zoom === 1;
  element("gain").value = `${Math.round(gain * 100)}%`;
  if (element("palette")) Object.assign(element("palette"), { hidden: !channels.length, ariaPressed: safePalette });
}

function drawChannels() {
  const { picture, off } = view;
  const panels = element("panels");
  if (panels.children.length !== picture.channels.length) panels.replaceChildren(...picture.channels.map(newPanel));
  const composite = blank(mainCanvas());
  picture.channels.forEach((channel, index) => {
    const panel = panels.children[index];
    const colour = safePalette ? channel.safe_colour : channel.colour;
    panel.ariaPressed = !off.has(index);
    panel.style.setProperty("--colour", colour);
    panel.querySelector(".stain").textContent = channel.name;

    const grey = blank(panel.querySelector("canvas"));
    if (picture.tiles) paintTiles(scratch, index);
    for (let left = view.gain; left > 0; left--) {
      grey.globalAlpha = Math.min(left, 1);
      if (picture.tiles) grey.drawImage(scratch, 0, 0);
      else grey.drawImage(picture.image, 0, -index * picture.height);
    }
    if (off.has(index)) return;
    const tinted = blank(scratch);
    tinted.drawImage(grey.canvas, 0, 0);
    Object.assign(tinted, { globalCompositeOperation: "multiply", fillStyle: colour });
    tinted.fillRect(0, 0, scratch.width, scratch.height);
    composite.drawImage(scratch, 0, 0);
  });
}

function mainCanvas() {
  if (!element("picture").querySelector("canvas")) {
    const canvas = Object.assign(document.createElement("canvas"), { role: "img", ariaLabel: "The image to label" });
    element("picture").replaceChildren(canvas);
  }
  return element("picture").firstChild;
}

// An empty canvas of the picture's size, or for a large picture of the frame's.
function emptied(canvas) {
  const { picture } = view;
  const density = Math.min(devicePixelRatio, 2);
  const onScreen = (side) => Math.round(element("frame")[side] * density) || 1;
  canvas.width = picture.tiles ? onScreen("clientWidth") : picture.width;
  canvas.height = picture.tiles ? onScreen("clientHeight") : picture.height;
  return canvas.getContext("2d", { willReadFrequently: true }); // Small canvases are quicker off the GPU.
}

// Where the picture lies on a canvas of the frame's size: `across` and `down` give a pixel's place.
function placing({ width, height }) {
  const { picture, zoom, x, y } = view;
  const scale = zoom * Math.min(width / picture.width, height / picture.height);
  // Whole numbers, or the joins between tiles would show.
  const across = (pixel) => Math.round(width / 2 + (pixel - picture.width / 2 - x) * scale);
  const down = (pixel) => Math.round(height / 2 + (pixel - picture.height / 2 - y) * scale);
  return { scale, across, down, area: [across(0), down(0), across(picture.width) - across(0), down(picture.height) - down(0)] };
}

// The part of a large picture that is in view: the overview, and over it whatever finer tiles have come.
function paintTiles(canvas, plane) {
  const context = emptied(canvas);
  const { scale, across, down, area } = placing(canvas);
  context.rect(...area);
  context.clip();
  for (const { planes, left, top, step } of [view.picture.overview, ...(explorer?.tiles ?? [])]) {
    const { width, height } = planes[plane];
    context.imageSmoothingEnabled = step > 1 || scale < 3; // Close up, a pixel is a square.
    context.drawImage(planes[plane], across(left), down(top), across(left + width * step) - across(left), down(top + height * step) - down(top));
  }
}

// Black where the picture lies, and whatever is drawn on it adds up as light does.
function blank(canvas) {
  const context = emptied(canvas);
  context.rect(...(view.picture.tiles ? placing(canvas).area : [0, 0, canvas.width, canvas.height]));
  context.clip();
  context.fill();
  context.globalCompositeOperation = "lighter";
  return context;
}

function newPanel(_, index) {
  const panel = element("panel").content.firstElementChild.cloneNode(true);
  const key = CHANNEL_KEYS[index];
  if (key) panel.dataset.key = panel.querySelector("kbd").textContent = key;
  else panel.querySelector("kbd").remove();
  panel.onclick = adjusting(() => view.off.delete(index) || view.off.add(index));
  return panel;
}

function drawScaleBar() {
  const { um, width } = view.picture;
  element("scale").hidden = !um;
  if (!um) return;
  const longest = (um * width) / view.zoom / 3;
  const power = 10 ** Math.floor(Math.log10(longest));
  const length = power * ([5, 2].find((step) => step * power <= longest) ?? 1);
  element("scale").style.setProperty("--pixels", length / um);
  element("scale").textContent = `${Number(length.toPrecision(1))} µm`;
}

function adjusting(change) {
  return async ({ currentTarget, detail }) => {
    if (detail) currentTarget.blur(); // or a later Enter or space would press it again
    if (!view) return;
    await change();
    lead();
    draw();
  };
}

async function toggleWider() {
  const [asked, itsView] = [cutout, view];
  if (cutout.tiles) Object.assign(view, { zoom: 1, x: 0, y: 0 });
  if (view.picture !== cutout) return void (view.picture = cutout);
  try {
    const address = `${element("wider").dataset.url}?turn=${asked.wider}`;
    asked.surroundings ??= await decoded(await (await fetch(address, { headers: { Accept: "application/json" } })).json());
    itsView.picture = asked.surroundings; // The observer may be at the next image by now, which has a view of its own.
  } catch {
    Object.assign(element("note"), { textContent: "The wider view could not be fetched. Try again.", hidden: false });
  }
}

const snapped = (value) => (Math.abs(value - 1) < 0.01 ? 1 : value);
const step = (value, factor, least, most) => snapped(Math.min(most, Math.max(least, value * factor)));

function zoomBy(factor) {
  const limits = view.picture.tiles ? [1, Math.max(1, MOST_ZOOM / fit(view.picture))] : [0.25, MOST_ZOOM];
  view.zoom = step(view.zoom, factor, ...limits);
}

// In the capturing phase, since without Shift the same keys change the brightness.
addEventListener(
  "keydown",
  (event) => {
    const way = event.shiftKey && ARROWS[event.key];
    if (!way || !view || !fit(view.picture) || event.target.matches("input:not([type=radio]), dialog, dialog *")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    const stride = Math.min(element("frame").clientWidth, element("frame").clientHeight) / 4 / fit(view.picture) / view.zoom;
    view.x += way[0] * stride;
    view.y += way[1] * stride;
    lead();
    draw();
  },
  { capture: true },
);

const controls = {
  "zoom-in": () => zoomBy(Math.SQRT2),
  "zoom-out": () => zoomBy(Math.SQRT1_2),
  brighter: () => (view.gain = step(view.gain, Math.SQRT2, 0.25, 8)),
  darker: () => (view.gain = step(view.gain, Math.SQRT1_2, 0.25, 8)),
  wider: toggleWider,
  reset: () => (view = standardView()),
  palette() {
    safePalette = !safePalette;
    localStorage.setItem(PALETTE_KEY, safePalette ? "on" : "off");
  },
  "toggle-mark"() {
    element("toggle-mark").ariaPressed = !element("views").classList.toggle("unmarked");
  },
};
for (const [id, change] of Object.entries(controls)) element(id)?.addEventListener("click", adjusting(change));
// Or the browser takes a quick drag for a flick, and the next tap, on an answer, for stopping it.
element("gestures").addEventListener("touchmove", (event) => event.preventDefault(), { passive: false });
