// Redraws the sample pictures while the coordinator edits the channels.

const form = document.getElementById("channels");
const problem = document.getElementById("problem");
let timer;

function redraw() {
  const values = new URLSearchParams(new FormData(form));
  values.delete("csrfmiddlewaretoken");
  values.delete("seen");
  for (const image of document.querySelectorAll("#samples img")) preview(image, `${image.src.split("?")[0]}?${values}`);
}

async function preview(image, address) {
  image.wanted = address;
  const response = await fetch(address, { headers: { Accept: "application/json" } });
  if (image.wanted !== address) return; // a slow reply must not replace a later one
  problem.hidden = response.ok;
  if (response.ok) image.src = address;
  else problem.textContent = (await response.json()).error;
}

form?.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(redraw, 250);
});
