// The grid: a page of images with one suggested label. The reviewer relabels the exceptions and accepts the page.
// The next pages are held decoded, and answers leave through the outbox, so nothing waits for the network.

import { pressedBy } from "./keys.js";
import { Outbox } from "./outbox.js";
import { fetchPicture } from "./tiles.js";
import * as viewer from "./viewer.js";

const element = (id) => document.getElementById(id);
const { url, seat, account } = element("labelling").dataset;
const sheet = element("sheet");
const labels = new Map([...document.querySelectorAll("[data-label]")].map((button) => [Number(button.dataset.label), button]));
const GAP = 6;
const SMALLEST_SIDE = 72; // below this an image is hard to judge, so the page scrolls instead
const LARGEST_SIDE = 220;
const MOST_UNDONE = 20;
const DOUBLE_TAP_MS = 400;
const TROUBLE = {
  network: "There is no connection. This page keeps trying.",
  "signed-out": "You are signed out. Load this page again and sign in. Nothing is lost.",
  gone: "This review is no longer open to you.",
};

const pages = []; // the first is on screen
let accepted = []; // for undo
const skipped = new Set(); // the tokens of accepted pages with an image that could not be shown
const lanes = [0, 0, 0].map(() => Promise.resolve()); // for thumbnails; a browser's other three connections stay free
let current = null; // the tile that the arrows are on
let enlarged = null;
let wentOnAt = -Infinity;
let [done, total, last, sorting] = [0, 0, null, false];

const outbox = new Outbox({ url: `${url}answer/`, seat, account }, { have, skip: () => skipped, onReply, onRefused, onTrouble });
const look = (token = "") => outbox.add({ action: "look", token });

// The action that is being sent will have been done by the time that the server deals.
function have() {
  return [...new Set([...pages, ...outbox.actions.slice(1)].map(({ token }) => token).filter(Boolean))];
}

function onReply(reply) {
  if (reply.progress) [done, total, last] = [reply.progress[0], reply.progress[0] + reply.progress[1], reply.last];
  if (reply.error) note(reply.error);
  sorting = reply.sorting;
  const before = pages[0];
  const known = new Set([...pages, ...outbox.actions].map(({ token }) => token));
  pages.push(...reply.pages.filter(({ token }) => !known.has(token)).map(build));
  if (!before || pages[0] !== before) show();
  if (!pages.length && sorting && !outbox.actions.length) setTimeout(look, 1000);
  count();
}

function onRefused(message, { action, token }) {
  note(message);
  accepted = accepted.filter((page) => page.token !== token); // It is dealt again, and Undo would show it twice.
  skipped.delete(token);
  if (action !== "look") look();
}

function onTrouble(cause, message) {
  const start = outbox.unsaved.length ? "Your answers are kept on this device, and not saved yet. " : "";
  Object.assign(element("unsaved"), { hidden: !cause, textContent: start + (TROUBLE[cause] ?? message ?? "") });
}

function note(text) {
  Object.assign(element("note"), { hidden: !text, textContent: text });
}

function build(page) {
  const marks = JSON.parse(sessionStorage.getItem(page.token) ?? "{}");
  for (const tile of page.tiles) {
    tile.answer = labels.has(marks[tile.id]) ? marks[tile.id] : labels.has(tile.answer) ? tile.answer : page.suggested;
    tile.box = element("tile").content.firstElementChild.cloneNode(true);
    tile.button = tile.box.querySelector(".pick");
    tile.image = Object.assign(new Image(), { alt: "", draggable: false, onload: () => page === pages[0] && noteSeen() });
    if (tile.src.startsWith("/")) lanes.push(lanes.shift().then(() => fetchThumbnail(tile, page)));
    else Object.assign(tile.image, { src: tile.src }).decode().catch(() => {});
    tile.button.prepend(tile.image);
    tile.button.onclick = () => mark(tile);
    tile.box.querySelector(".open").onclick = () => enlarge(tile);
    paint(tile, page);
  }
  return page;
}

async function fetchThumbnail(tile, page) {
  const blob = await fetchPicture(tile.src);
  tile.image.src = tile.src = blob ? URL.createObjectURL(blob) : "";
  paint(tile, page);
  noteSeen();
}

function paint(tile, page = pages[0]) {
  const { name, colour } = labels.get(tile.answer)?.dataset ?? {};
  const changed = tile.answer !== page.suggested;
  const rival = labels.has(tile.rival) ? `Models: ${labels.get(tile.rival).dataset.name}` : "";
  tile.button.lastChild.textContent = !tile.src ? "Cannot be shown" : changed ? name : rival;
  tile.button.classList.toggle("changed", changed);
  tile.button.style.setProperty("--colour", colour);
  Object.assign(tile.button, { ariaPressed: Boolean(tile.marked), ariaLabel: `Image ${page.tiles.indexOf(tile) + 1}: ${tile.src ? name : "Cannot be shown"}` });
}

function ask(start, label, end) {
  const { name, colour } = labels.get(label).dataset;
  const named = Object.assign(document.createElement("span"), { className: "label", textContent: name });
  named.style.setProperty("--colour", colour);
  element("question").replaceChildren(start, named, end);
}

function show() {
  const page = pages[0];
  if (page && !labels.has(page.suggested)) return location.reload(); // the study has a new label
  enlarged = null;
  if (!page?.tiles.includes(current)) moveTo(page?.tiles.find(({ id }) => String(id) === new URLSearchParams(location.search).get("tile")));
  const state = outbox.actions.length ? "loading" : sorting ? "sorting" : skipped.size ? "skipped" : "finished";
  for (const part of element("message").children) part.hidden = Boolean(page) || part.dataset.state !== state;
  element("labelling").classList.toggle("stopped", !page);
  element("viewer").hidden = element("adjust").hidden = true;
  element("large").lastChild.textContent = "Large";
  sheet.hidden = !page;
  element("question").replaceChildren();
  sheet.replaceChildren(...(page?.tiles.map(({ box }) => box) ?? []));
  if (page) {
    ask("Mark any that are not ", page.suggested, "");
    fit();
    sheet.scrollTop = 0;
    if (current) moveTo(current);
  }
  count();
  noteSeen();
}

function count() {
  element("count").lastElementChild.value = `${done.toLocaleString("en")} of ${Math.max(done, total).toLocaleString("en")}`;
  element("progress").value = total ? done / total : 0;
  element("undo").disabled = !accepted.length && !last;
}

function fit() {
  const [width, height, tiles] = [sheet.clientWidth - 8, sheet.clientHeight - 8, pages[0]?.tiles.length];
  const fits = (side) => Math.floor((width + GAP) / (side + GAP)) * Math.floor((height + GAP) / (side + GAP)) >= tiles;
  let side = LARGEST_SIDE;
  while (side > SMALLEST_SIDE && !fits(side)) side--;
  if (!fits(side)) side = Math.floor((width + GAP) / Math.floor((width + GAP) / (side + GAP))) - GAP - 1;
  sheet.style.setProperty("--side", `${side}px`);
}

// Only what has been on screen can be accepted. A frame is waited for, since a tile may not have been painted yet.
function noteSeen() {
  const page = pages[0];
  requestAnimationFrame(() => {
    if (!page || page !== pages[0] || sheet.hidden) return;
    const { top, bottom } = sheet.getBoundingClientRect();
    for (const tile of page.tiles) {
      const box = tile.box.getBoundingClientRect();
      if (!tile.src || (tile.image.src && tile.image.complete)) tile.seen ||= box.top >= top - GAP && box.bottom <= bottom + GAP;
    }
    element("onward").lastChild.textContent = page.tiles.every(({ seen }) => seen) ? "Accept the page" : "Show the rest";
  });
}

function moveTo(tile) {
  current?.button.classList.remove("current");
  current = tile;
  tile?.button.classList.add("current");
  tile?.button.focus();
}

function mark(tile) {
  tile.marked = !tile.marked;
  moveTo(null);
  paint(tile);
  note("");
}

function give(label) {
  const marked = pages[0].tiles.filter((tile) => tile.marked);
  const chosen = enlarged ? [enlarged] : marked.length ? marked : current ? [current] : [];
  note(chosen.length ? "" : "First mark the images that should get this label.");
  for (const tile of chosen) paint(Object.assign(tile, { answer: label, marked: false }));
  sessionStorage.setItem(pages[0].token, JSON.stringify(answersOn(pages[0])));
  if (enlarged) show();
}

const answersOn = (page) => Object.fromEntries(page.tiles.filter(({ src }) => src).map(({ id, answer }) => [id, answer]));

async function enlarge(tile) {
  const page = pages[0];
  const small = { src: tile.src, width: tile.image.naturalWidth, height: tile.image.naturalHeight, channels: [] }; // for when offline
  const options = { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(3000) };
  const picture = await fetch(`${url}images/${tile.id}/`, options).then((reply) => (reply.ok ? reply.json() : small)).catch(() => small);
  const prepared = await viewer.prepare(picture);
  if (page !== pages[0]) return;
  moveTo((enlarged = tile));
  sheet.hidden = true;
  element("viewer").hidden = element("adjust").hidden = false;
  element("onward").lastChild.textContent = "Back to the page";
  element("large").lastChild.textContent = "Close";
  ask("Is this ", tile.answer, "?");
  viewer.show(prepared);
}

function accept() {
  if (performance.now() - wentOnAt < DOUBLE_TAP_MS) return; // or the second tap would accept images that nobody looked at
  wentOnAt = performance.now();
  const page = pages[0];
  if (enlarged) return show();
  const unseen = page.tiles.find(({ seen }) => !seen);
  if (unseen) return unseen.box.scrollIntoView({ block: "start" });
  if (page.tiles.some(({ marked }) => marked)) return note("Give the marked images their label, or unmark them.");
  const answers = answersOn(page);
  if (Object.keys(answers).length < page.tiles.length) skipped.add(page.token);
  note(skipped.has(page.token) ? "An image could not be shown, and was not accepted." : "");
  accepted.push(pages.shift());
  for (const { tiles } of accepted.splice(0, accepted.length - MOST_UNDONE)) tiles.forEach(({ src }) => URL.revokeObjectURL(src));
  if (!page.accepted) done += Object.keys(answers).length;
  outbox.add({ action: "accept", token: page.token, answers: JSON.stringify(answers), correcting: page.accepted });
  sessionStorage.removeItem(page.token);
  history.replaceState(null, "", url);
  show();
}

function undo() {
  const page = accepted.pop();
  if (!page) return location.assign(`?page=${last}`);
  done -= Object.keys(answersOn(page)).length;
  pages.unshift(Object.assign(page, { accepted: false }));
  outbox.add({ action: "undo", token: page.token });
  note("");
  show();
}

function step(key) {
  const { tiles } = pages[0];
  const columns = tiles.filter(({ box }) => box.offsetTop === tiles[0].box.offsetTop).length;
  const by = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  moveTo(current ? (tiles[tiles.indexOf(current) + by] ?? current) : tiles[0]);
}

const actions = {
  onward: () => pages[0] && accept(),
  undo,
  large: () => pages[0] && (enlarged ? show() : enlarge(current ?? pages[0].tiles.findLast(({ marked }) => marked) ?? pages[0].tiles[0])),
  help: () => element("instructions").showModal(),
  adjust: () => (element("adjust").ariaExpanded = element("viewer").classList.toggle("adjusting")),
};
for (const [id, action] of Object.entries(actions)) element(id).addEventListener("click", action);
for (const [label, button] of labels) button.addEventListener("click", () => pages[0] && give(label));
// A pointer leaves no focus on a button, or Enter would press that one again.
addEventListener("click", ({ target, detail }) => detail && target.closest("#labelling button")?.blur());

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || element("instructions").open) return;
  if (["Enter", " "].includes(event.key) && event.target.matches("a, button:not(.pick)")) return;
  const tools = [...document.querySelectorAll("button[data-key]")].filter((button) => button.offsetParent);
  const button = pressedBy(event, [...labels.values()], tools);
  if (pages[0] && !enlarged && event.key.startsWith("Arrow")) step(event.key);
  else if (enlarged && event.key === "Escape") show();
  else if (current && !enlarged && event.key === " ") paint(Object.assign(current, { marked: !current.marked }));
  else if (!button) return;
  else if (!event.repeat) button.click(); // a held Enter must not accept page after page
  event.preventDefault();
});
sheet.addEventListener("scroll", noteSeen);
new ResizeObserver(() => {
  if (!sheet.hidden) fit();
  noteSeen();
}).observe(sheet);

element("wider").dataset.url = `${url}surroundings/`;
look(new URLSearchParams(location.search).get("page") ?? "");
