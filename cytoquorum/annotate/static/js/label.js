// The labelling page. The next images are here already, so one appears at once while the vote travels.

import { Outbox } from "./outbox.js";
import * as viewer from "./viewer.js";

// Nobody sees and judges an image this fast: an earlier press is the second half of a double one.
const SHORTEST_LOOK_MS = 200;

const element = (id) => document.getElementById(id);
const { url, seat, total } = element("labelling").dataset;

let queue = []; // the turns to come; the first is on screen, or about to be
let state = "loading";
let answered = 0; // as the server last said
let onScreen = null; // { turn, since, away }
let awaitingOrder = true; // after an undo or a refusal, only the server knows what comes next
let trouble = null;
const history = []; // what can be undone, oldest first

const outbox = new Outbox(url, seat, {
  have: () => queue.map((turn) => turn.token),

  onReply(reply) {
    answered = reply.answered;
    const dealtWith = new Set(outbox.actions.filter(({ action }) => action !== "flag").map(({ token }) => token));
    const known = new Map(queue.map((turn) => [turn.token, turn]));
    const turns = reply.turns
      .filter((turn) => !dealtWith.has(turn.token) && (turn.picture || known.has(turn.token)))
      .map((turn) => Object.assign(known.get(turn.token) ?? { ready: viewer.prepare(turn.picture) }, turn));
    // An image is never swapped while someone is looking at it.
    const current = reply.state === "open" && !awaitingOrder && onScreen ? [onScreen.turn] : [];
    queue = [...current, ...turns.filter((turn) => !current.includes(turn))];
    if (!outbox.actions.length) {
      state = reply.state;
      awaitingOrder = false;
      if (state === "instructions") location.reload();
      if (state === "open" && !queue.length) outbox.add({ action: "look" });
    }
    showNext();
  },

  onRefused(message, { action }) {
    say(action === "look" ? message : `Not saved. ${message}`, 15);
    if (action !== "look") startOver({ action: "look" });
  },

  onTrouble(cause, message) {
    trouble = cause;
    element("unsaved").hidden = !cause;
    element("unsaved").querySelector("strong").hidden = !outbox.unsaved.length;
    element("unsaved").querySelector("[data-cause=server]").textContent = message;
    for (const part of document.querySelectorAll("[data-cause]")) part.hidden = part.dataset.cause !== cause;
    render();
  },
});

async function showNext() {
  const turn = awaitingOrder ? undefined : queue[0];
  if (turn !== onScreen?.turn) onScreen = null;
  if (turn && !onScreen) {
    const prepared = await turn.ready;
    if (turn !== queue[0] || awaitingOrder || onScreen) return;
    viewer.show(prepared);
    const showing = (onScreen = { turn, since: Infinity, away: 0 });
    requestAnimationFrame(() => (showing.since = performance.now()));
    if (turn.may_decline && !turn.correction) say("You passed over this one before. Answer, or choose “Cannot judge”.");
  }
  render();
}

function render() {
  const shown = onScreen ? "open" : state === "open" || outbox.actions.length ? "loading" : state;
  for (const part of document.querySelectorAll("[data-state]")) part.hidden = part.dataset.state !== shown;
  const done = answered + outbox.actions.filter(({ counts }) => counts).length;
  element("count").querySelector("output").value = [done, Math.max(total, done)].map((n) => n.toLocaleString("en")).join(" / ");
  element("progress").value = done / Math.max(total, 1);
  element("skip").hidden = Boolean(onScreen?.turn.may_decline);
  element("decline").hidden = !onScreen?.turn.may_decline;
  element("undo").disabled = !history.length || Boolean(trouble);
  const idle = Boolean(trouble) || !["open", "loading"].includes(shown);
  for (const button of document.querySelectorAll("#answers button, #skip, #decline, #flag")) button.disabled = idle;
}

let noteTimer;
function say(text, seconds = 4) {
  clearTimeout(noteTimer);
  Object.assign(element("note"), { textContent: text, hidden: false });
  noteTimer = setTimeout(() => (element("note").hidden = true), 1000 * seconds);
}

// `event.timeStamp` is when the key went down, so a press that waited behind a busy page is judged fairly too.
function answer(event, action, name) {
  if (!onScreen || trouble || event.timeStamp - onScreen.since < SHORTEST_LOOK_MS) return false;
  const { turn, since, away } = onScreen;
  const seconds = (Math.max(0, event.timeStamp - since - away) / 1000).toFixed(3);
  const counts = action.action !== "skip" && !turn.correction;
  history.push({ token: turn.token, name });
  element("note").hidden = true;
  queue.shift();
  onScreen = null;
  outbox.add({ ...action, token: turn.token, seconds, display_changed: viewer.displayChanged(), counts });
  showNext();
  return true;
}

function startOver(action) {
  awaitingOrder = true;
  outbox.add(action);
  showNext();
}

const actions = {
  skip: (event) => answer(event, { action: "skip" }, ""),
  decline: (event) => answer(event, { action: "decline" }, "Cannot judge"),
  undo() {
    if (awaitingOrder) return;
    const { token, name } = history.pop();
    if (name) say(`You answered “${name}”. Answer again.`);
    startOver({ action: "undo", token });
  },
  flag() {
    if (!onScreen) return;
    element("flagging").querySelector("form").reset();
    element("flagging").returnValue = "";
    element("flagging").showModal();
  },
  help: () => element("instructions").showModal(),
};

function press(button, event) {
  const { label, name } = button.dataset;
  if (label && answer(event, { action: "vote", label }, name)) {
    button.classList.add("chosen");
    setTimeout(() => button.classList.remove("chosen"), 150);
  } else if (!label) {
    (actions[button.id] ?? (() => button.click()))(event);
  }
}

for (const button of document.querySelectorAll("footer button")) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // or a later Enter or space would press it again
    press(button, event);
  };
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("dialog[open] input")) return;
  const inDialog = document.querySelector("dialog[open]");
  if (event.repeat && !inDialog && event.key !== "Tab") return event.preventDefault();
  // On a French keyboard the digits' own keys give other characters.
  const names = [event.key.toLowerCase(), event.code.replace("Digit", "")];
  const buttons = [...document.querySelectorAll("button[data-key]:not([hidden], [disabled])")];
  const button = names.map((name) => buttons.find(({ dataset }) => dataset.key.split(" ").includes(name))).find(Boolean);
  if (inDialog) {
    if (button?.id === "help" && !event.repeat) element("instructions").close();
  } else if (button) {
    event.preventDefault();
    press(button, event);
  }
});

element("flagging").onclose = ({ target }) => {
  if (target.returnValue !== "send" || !onScreen) return;
  onScreen.turn.may_decline = true;
  outbox.add({ action: "flag", token: onScreen.turn.token, note: target.querySelector("input").value });
  say("Flagged. Answer if you can, or choose “Cannot judge”.");
  render();
};

// Time in another tab or app is not time on the image.
let leftAt = 0;
document.addEventListener("visibilitychange", () => {
  if (document.hidden) leftAt = performance.now();
  else if (onScreen) onScreen.away += Math.max(0, performance.now() - Math.max(leftAt, onScreen.since));
});

addEventListener("beforeunload", (event) => {
  if (outbox.unsaved.length && trouble !== "signed-out") event.preventDefault();
});

outbox.add({ action: "look" });
