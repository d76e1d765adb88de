// Takes an observer through the questions about one image. The answers leave the page together, after the last.

// A finger that comes down again this soon has bounced, and must not answer the next question.
const DOUBLE_TAP_MS = 200;

const element = (id) => document.getElementById(id);
const all = [...document.querySelectorAll("[data-question]")];

let given = []; // { question, value, name, sure, at }, in the order asked
let current;
let finding = false; // once someone picks labels by their first letters, the search box stays ready for them

const entry = () => current.querySelector("output");
const finder = () => current.querySelector("input");

export const begun = () => given.length > 0;
export const buttons = () => [...current.querySelectorAll("button:not([disabled])")];
export const restart = () => backTo(0);
export const back = () => backTo(given.length - 1);

function backTo(place) {
  given = given.slice(0, place);
  ask(next());
}

function next() {
  const chosen = given.filter(({ question }) => !question.querySelector("output")).map(({ value }) => String(value));
  const isAsked = ({ dataset }) => !dataset.after || dataset.after.split(" ").some((label) => chosen.includes(label));
  return all.slice(all.indexOf(given.at(-1)?.question) + 1).find(isAsked);
}

function ask(question) {
  current = question;
  for (const one of all) one.inert = one !== question;
  element("question").textContent = question.ariaLabel;
  element("answers").scrollTop = 0;
  element("given")?.replaceChildren(...given.map(chip));
  if (entry()) write("");
  if (finder()) find("");
  if (finding) finder()?.focus({ preventScroll: true });
}

function chip({ question, name }, place) {
  const textContent = `${question.dataset.name}: ${name}`;
  return Object.assign(document.createElement("button"), { textContent, title: `Change ${textContent}`, onclick: () => backTo(place) });
}

// Does what a button of the current question stands for. Returns the turn's answers once they are complete.
export function press(button, event) {
  if (event.detail && event.timeStamp - given.at(-1)?.at < DOUBLE_TAP_MS) return;
  const { label, name, sure } = button.dataset;
  const answer = label ? { value: Number(label), name, sure } : type(button.dataset.type);
  if (!answer) return;
  button.classList.add("chosen");
  setTimeout(() => button.classList.remove("chosen"), 150);
  given.push({ ...answer, question: current, at: event.timeStamp });
  if (next()) return ask(next());
  const turn = {
    answers: JSON.stringify(Object.fromEntries(given.map(({ question, value }) => [question.dataset.question, value]))),
    sure: given.find((one) => one.sure)?.sure ?? "",
    name: given.map((one) => one.name).join(", "),
  };
  restart();
  return turn;
}

// A number has a keypad of its own, since a phone's keyboard would cover the image.
function type(key) {
  const text = entry().value;
  if (!key) return number(text);
  if (key === "erase") return text || !begun() ? write(text.slice(0, -1)) : back();
  if (key === "-") return write(text.startsWith("-") ? text.slice(1) : `-${text}`);
  const refused = current.classList.contains("refused"); // then typing starts afresh
  if (refused || (text.length < 16 && !(key === "." && text.includes(".")))) write((refused ? "" : text) + key);
}

function write(text, problem = "") {
  entry().value = text;
  current.classList.toggle("refused", Boolean(problem));
  current.querySelector("[role=alert]").textContent = problem;
}

function number(text) {
  const { min, max, step, unit } = current.dataset;
  const value = text ? Number(text) : NaN;
  const steps = (value - min) / step;
  if (Number.isNaN(value)) return write(text, "Type a number.");
  if ((min && value < min) || (max && value > max)) return write(text, "That is out of range.");
  if (step && Math.abs(steps - Math.round(steps)) > 1e-6) return write(text, "That is between two steps.");
  return { value, name: `${value} ${unit}`.trim() };
}

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();

// Marks the labels with a word that starts with the text. Enter takes the best: a whole name, else the start of one.
function find(text) {
  finder().value = text;
  const wanted = plain(text);
  const choices = [...current.querySelectorAll(".choice")];
  const name = (choice) => plain(choice.firstElementChild.dataset.name);
  const fits = choices.filter((one) => name(one).startsWith(wanted) || name(one).split(/[\s(/-]+/).some((word) => word.startsWith(wanted)));
  const best = wanted && (fits.find((one) => name(one) === wanted) ?? fits.find((one) => name(one).startsWith(wanted)) ?? fits[0]);
  for (const one of choices) {
    one.classList.toggle("unfit", !fits.includes(one));
    one.classList.toggle("best", one === best);
  }
  if (best) best.scrollIntoView({ block: "nearest" });
}

// Letters are the page's and the labels' keys, so a name is typed in a box of its own, which the space bar opens.
export function startFinding() {
  finding = Boolean(finder());
  finder()?.focus();
  return finding;
}

for (const box of document.querySelectorAll("[data-question] input")) {
  box.oninput = () => find(box.value);
  box.onfocus = () => (finding = true);
  box.onkeydown = ({ key, repeat, isComposing }) => {
    if (isComposing) return; // Enter and Escape then end the making of a character
    if (key === "Enter" && !repeat) current.querySelector(".best button")?.click();
    if (key !== "Escape") return;
    finding = false;
    find("");
    box.blur();
  };
}

restart();
