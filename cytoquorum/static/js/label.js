// The labelling page. It holds the next few images, so one appears at once while the last answer is being sent.

import { pressedBy } from "./keys.js";
import { Outbox } from "./outbox.js";
import * as practice from "./practice.js";
import * as questions from "./questions.js";
import * as rounds from "./rounds.js";
import * as viewer from "./viewer.js";

// Nobody sees and judges an image this fast: an earlier press is the second half of a double one.
const SHORTEST_LOOK_MS = 200;
const POLL_MS = 15000;
// The server's states (see observing.py) that can end while the observer waits at the page.
const POLLED = ["waiting", "failed", "paused", "held", "closed"];
// After one of these the labels and the number of images may have changed, so the page is loaded afresh.
const LONG_STOPS = ["paused", "held", "closed", "finished"];

const element = (id) => document.getElementById(id);
const settings = element("labelling").dataset;
const { version, total, roughly } = settings;

let queue = []; // the turns to come; the first is on screen, or about to be
let state = "loading";
let answered = 0; // as the server last said
let onScreen = null; // { turn, since: when it appeared, away: how long the page has been hidden since }
let awaitingOrder = true; // after an undo or a refusal, only the server knows what comes next
let trouble = null; // why the outbox can't send
let reviewing = false; // a practice image stays on screen until its feedback has been read
let refused = { answers: 0, why: "" }; // since the observer last answered
let undone = null; // { turn, name }: the image that an undo has brought back, and the answer that it had
let flagged = null; // the turn that the flag's dialog was opened for, since another can come up behind it
let pollTimer;
let history = []; // what can be undone, oldest first

const outbox = new Outbox(settings, {
  have: () => queue.map((turn) => turn.token),

  onReply(reply, action) {
    answered = reply.answered;
    practice.update(reply.practice);
    rounds.showWait(reply.resumes_at);
    const dealtWith = new Set(outbox.actions.filter(({ action }) => action !== "flag").map(({ token }) => token));
    const known = new Map(queue.map((turn) => [turn.token, turn]));
    const turns = reply.turns
      .filter((turn) => !dealtWith.has(turn.token) && (turn.picture || known.has(turn.token)))
      .map((turn) => Object.assign(known.get(turn.token) ?? { ready: viewer.prepare(turn.picture) }, turn));
    // An image is never swapped while someone is looking at it.
    const current = (reviewing || reply.state === "open") && !awaitingOrder && onScreen ? [onScreen.turn] : [];
    queue = [...current, ...turns.filter((turn) => !current.includes(turn))];
    if (action.action === "undo" && action.name && queue[0]?.correction) undone = { turn: queue[0], name: action.name };
    if (!outbox.actions.length) {
      const resumed = action.action === "look" && LONG_STOPS.includes(state) && reply.state === "open";
      // The version differs too when the new instructions were accepted in another tab.
      if (resumed || reply.state === "instructions" || reply.instructions_version !== Number(version)) return location.reload();
      state = reply.state;
      awaitingOrder = false;
      if (state === "open" && !queue.length) look();
      clearTimeout(pollTimer);
      if (POLLED.includes(state)) pollTimer = setTimeout(() => document.hidden || look(), POLL_MS);
    }
    if (reviewing && action.action === "vote" && action.token === onScreen.turn.token) {
      if (reply.feedback) practice.showFeedback(reply.feedback);
      else actions.onward();
    }
    showNext();
  },

  onRefused(message, { action, token }) {
    const isAnswer = action === "vote" || action === "decline";
    if (isAnswer) refused = { answers: refused.answers + 1, why: message };
    if (action !== "flag") history = history.filter((entry) => entry.token !== token);
    say(isAnswer || action === "flag" ? `Not saved. ${message}` : message, 15);
    if (action !== "look") startOver({ action: "look" });
  },

  onTrouble(cause, message) {
    trouble = cause;
    element("unsaved").hidden = !cause || cause === "gone";
    element("unsaved").querySelector("strong").hidden = !outbox.unsaved.length;
    element("unsaved").querySelector("[data-cause=server]").textContent = cause === "server" ? message : "";
    for (const part of document.querySelectorAll("[data-cause]")) part.hidden = part.dataset.cause !== cause;
    render();
  },
});

// Ask the server for the queue, and change nothing.
const look = () => outbox.add({ action: "look" });

async function showNext() {
  const turn = awaitingOrder ? undefined : queue[0];
  if (turn !== onScreen?.turn) onScreen = null;
  if (turn && !onScreen) {
    const slow = setTimeout(render, 100); // The last image must not stay up while a large one is on its way.
    const prepared = await turn.ready;
    clearTimeout(slow);
    if (turn !== queue[0] || awaitingOrder || onScreen) return;
    viewer.show(prepared);
    const showing = (onScreen = { turn, since: Infinity, away: 0 });
    requestAnimationFrame(() => (showing.since = performance.now()));
    questions.restart();
    const newRound = rounds.show(turn);
    if (newRound) {
      history = [];
      say(newRound, 8);
    } else if (turn === undone?.turn) say(`You answered “${undone.name}”. Answer again.`);
    else if (turn.may_decline && !turn.correction) say("You passed over this one before. Answer, or choose “Cannot judge”.");
  }
  render();
}

function render() {
  const shown = partToShow();
  const stopped = shown !== "open" && shown !== "loading";
  for (const part of document.querySelectorAll("[data-state]")) part.hidden = part.dataset.state !== shown;
  element("labelling").classList.toggle("stopped", stopped);
  element("saved").textContent = stopped ? whatIsSaved() : "";
  if (stopped && refused.answers) element("note").hidden = true; // #saved says the same, and stays
  const done = answered + outbox.actions.filter(({ counts }) => counts).length;
  const practising = Boolean(onScreen?.turn.practice);
  const [text, share] = practising ? practice.progress(reviewing) : progress(done, shown === "finished");
  element("count").querySelector("output").value = text;
  element("progress").value = share;
  element("flag").hidden = practising;
  element("undo").hidden = practising && !questions.begun();
  element("skip").hidden = practising || Boolean(onScreen?.turn.may_decline);
  element("decline").hidden = !onScreen?.turn.may_decline;
  element("undo").lastChild.textContent = questions.begun() ? "Back" : "Undo";
  element("undo").disabled = !(history.length || questions.begun()) || Boolean(trouble) || ["paused", "held", "closed"].includes(shown);
  const idle = reviewing || Boolean(trouble) || stopped;
  for (const button of document.querySelectorAll("#answers button, #skip, #decline, #flag")) button.disabled = idle;
}

function partToShow() {
  if (trouble === "gone") return "gone";
  if (onScreen) return "open";
  return state === "open" || outbox.unsaved.length ? "loading" : state;
}

function whatIsSaved() {
  const unsent = outbox.unsaved.filter(({ action }) => action === "vote" || action === "decline").length;
  const missing = refused.answers + unsent;
  if (!missing) return answered && trouble !== "gone" ? "All your answers are saved." : "";
  return `Your last ${missing > 1 ? `${missing} answers were` : "answer was"} not saved. ${trouble === "gone" ? "" : refused.why}`;
}

// In a crowd there is no total. With hidden repeats it is a rough one, and every answer moves the count by one.
// At the end it is what they did, since images or a round may have been removed after the page was loaded.
function progress(done, finished) {
  const written = (number) => number.toLocaleString("en");
  if (!Number(total)) return [`${written(done)} done`, 0];
  if (finished && done) return [`${written(done)} / ${written(done)}`, 1];
  return [`${written(done)} / ${roughly}${written(Math.max(total, done))}`, done / total];
}

let noteTimer;
function say(text, seconds = 4) {
  clearTimeout(noteTimer);
  Object.assign(element("note"), { textContent: text, hidden: false });
  noteTimer = setTimeout(() => (element("note").hidden = true), 1000 * seconds);
}

// `event.timeStamp` is when the key went down, so a press that waited behind a busy page is judged fairly too.
const mayAnswer = (event) => onScreen && !trouble && !reviewing && event.timeStamp - onScreen.since >= SHORTEST_LOOK_MS;

function answer(event, action, name) {
  if (!mayAnswer(event)) return;
  const { turn, since, away } = onScreen;
  const seconds = (Math.max(0, event.timeStamp - since - away) / 1000).toFixed(3);
  const counts = action.action !== "skip" && !turn.correction && !turn.practice;
  element("note").hidden = true;
  refused = { answers: 0, why: "" };
  undone = null;
  reviewing = turn.practice;
  if (!reviewing) {
    history.push({ token: turn.token, name });
    queue.shift();
    onScreen = null;
  }
  const details = { seconds, display_changed: viewer.displayChanged(), instructions_version: version };
  outbox.add({ ...action, token: turn.token, ...details, counts });
  showNext();
}

function startOver(action) {
  reviewing = false;
  practice.hideFeedback();
  awaitingOrder = true;
  outbox.add(action);
  showNext();
}

const actions = {
  skip: (event) => answer(event, { action: "skip" }, ""),
  decline: (event) => answer(event, { action: "decline" }, "Cannot judge"),
  undo() {
    if (awaitingOrder) return;
    if (!questions.begun()) return startOver({ action: "undo", ...history.pop() });
    questions.back();
    render();
  },
  flag() {
    if (!onScreen) return;
    flagged = onScreen.turn;
    element("flagging").querySelector("form").reset();
    element("flagging").returnValue = "";
    element("flagging").showModal();
  },
  onward() {
    if (!reviewing) return;
    reviewing = false;
    practice.hideFeedback();
    queue.shift();
    onScreen = null;
    if (queue.length && !queue[0].practice) say(practice.farewell(), 8);
    if (state === "open" && !queue.length) look();
    showNext();
  },
  practise: () => startOver({ action: "practise" }),
  adjust: () => (element("adjust").ariaExpanded = element("viewer").classList.toggle("adjusting")),
  help: () => element("instructions").showModal(),
};

function press(button, event) {
  if (!button.closest("#answers")) return (actions[button.id] ?? (() => button.click()))(event);
  const complete = mayAnswer(event) && questions.press(button, event);
  if (complete) answer(event, { action: "vote", answers: complete.answers, sure: complete.sure }, complete.name);
  else render();
}

element("given")?.addEventListener("click", render);

for (const button of document.querySelectorAll("footer button, #practise")) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // or a later Enter or space would press it again
    press(button, event);
  };
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("dialog[open] input, #answers input")) return;
  const inDialog = document.querySelector("dialog[open]");
  if (event.repeat && !inDialog && event.key !== "Tab") return event.preventDefault();
  const tools = [...document.querySelectorAll("button[data-key]:not([hidden], [disabled], #answers *)")];
  // Enter and the space bar belong to a button or link that has the focus.
  const isForFocus = ["Enter", " "].includes(event.key) && event.target.matches("a, button") && !reviewing;
  if (isForFocus) return;
  const button = pressedBy(event, questions.buttons(), tools);
  if (inDialog) {
    if (button?.id === "help" && !event.repeat) element("instructions").close();
  } else if (button) {
    event.preventDefault();
    if (button.dataset.type) event.target.blur(); // so that Enter then sends the number
    press(button, event);
  } else if (event.key === " " && questions.startFinding()) {
    event.preventDefault();
  }
});

element("flagging").onclose = ({ target }) => {
  if (target.returnValue !== "send") return;
  flagged.may_decline = true;
  outbox.add({ action: "flag", token: flagged.token, note: target.querySelector("input").value });
  if (flagged === onScreen?.turn) say("Flagged. Answer if you can, or choose “Cannot judge”.");
  render();
};

// A phone draws no scroll bar, so a list of answers that goes on below has to say so.
function hintAtMoreAnswers() {
  const { classList, scrollHeight, scrollTop, clientHeight } = element("answers");
  classList.toggle("more", scrollHeight - scrollTop - clientHeight > 4);
}
element("answers").onscroll = hintAtMoreAnswers;
const resizing = new ResizeObserver(hintAtMoreAnswers);
for (const part of document.querySelectorAll("#answers, [data-question]")) resizing.observe(part);

// Time in another tab or app is not time on the image.
let leftAt = 0;
document.addEventListener("visibilitychange", () => {
  if (document.hidden) leftAt = performance.now();
  else if (onScreen) onScreen.away += Math.max(0, performance.now() - Math.max(leftAt, onScreen.since));
  else if (!outbox.actions.length) look();
});

look();
