// The adjudicator's keys: a label's key chooses it and moves on to the reason, where Enter records the decision.

import { pressedBy } from "./keys.js";

async function showImage() {
  const disputed = document.getElementById("disputed");
  if (!disputed) return;
  document.getElementById("viewer").hidden = false;
  const viewer = await import("./viewer.js");
  viewer.show(await viewer.prepare(JSON.parse(disputed.textContent)));
}

showImage();
addEventListener("htmx:afterSettle", showImage); // The page may first have to wait for the list of disputed images.

addEventListener("keydown", (event) => {
  const reason = document.getElementById("reason");
  if (event.target === reason || event.ctrlKey || event.metaKey || event.altKey) return;
  const tools = event.target.matches("input") ? [] : document.querySelectorAll("#viewer button[data-key]:not([hidden])"); // Arrows also go through the choices.
  const control = pressedBy(event, [...document.querySelectorAll("input[data-key]")], tools);
  if (!control) return;
  event.preventDefault();
  if (control.matches("button")) return control.click();
  control.checked = true;
  reason.focus();
});
