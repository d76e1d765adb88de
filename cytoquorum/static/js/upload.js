// Sends dropped files and folders in parts (see uploads.py), and then submits the form around the drop zone.

const PART_BYTES = 8 * 2 ** 20;
const PART_FILES = 1000;

async function* filesIn(entry) {
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))];
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const inner of batch) yield* filesIn(inner);
  }
}

async function dropped(entries) {
  const files = [];
  try {
    for (const entry of entries) for await (const file of filesIn(entry)) files.push(file);
  } catch {
    throw new Error("A file or folder could not be read. Choose it with a button, or drop a ZIP.");
  }
  return files;
}

function* parts(files) {
  let part = { pieces: [], blobs: [], size: 0 };
  for (const [index, [name, file]] of files.entries()) {
    let offset = 0;
    do {
      const blob = file.slice(offset, offset + PART_BYTES - part.size);
      part.pieces.push([index, name, blob.size]);
      part.blobs.push(blob);
      part.size += blob.size;
      offset += blob.size;
      if (part.size === PART_BYTES || part.pieces.length === PART_FILES) {
        yield part;
        part = { pieces: [], blobs: [], size: 0 };
      }
    } while (offset < file.size);
  }
  if (part.pieces.length) yield part;
}

async function post(url, { pieces, blobs }) {
  const body = new FormData();
  body.append("pieces", JSON.stringify(pieces));
  body.append("data", new Blob(blobs));
  const headers = { Accept: "application/json", "X-CSRFToken": document.body.dataset.csrf };
  let problem;
  for (let attempt = 1; attempt <= 5; attempt++) {
    const response = await fetch(url, { method: "POST", body, headers }).catch(() => null);
    if (response?.ok) return;
    if (!response) problem = "The connection was lost, or a file could not be read.";
    else problem = (await response.json().catch(() => null))?.error ?? `The site answered ${response.status}.`;
    if (response?.status < 502) break; // From there on it is a restart or an outage, which may pass.
    await new Promise((resolve) => setTimeout(resolve, 1000 * attempt));
  }
  throw new Error(problem);
}

// crypto.randomUUID is missing on a lab's network without HTTPS.
function newId() {
  const hex = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  return hex.join("").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// `listing` may be a promise, of each file's name and content.
async function send(zone, listing) {
  if (zone.matches(".sending") || !zone.closest("form").reportValidity()) return;
  const [bar, status] = [zone.querySelector("progress"), zone.querySelector("[role=status]")];
  const id = newId();
  zone.classList.add("sending");
  try {
    const files = await listing;
    if (!files.length) throw new Error("There is no file in that.");
    const howMany = files.length > 1 ? `${files.length.toLocaleString("en")} files` : files[0][0];
    Object.assign(bar, { hidden: false, value: 0, max: files.reduce((sum, [, file]) => sum + file.size, 1) });
    Object.assign(status, { className: "", textContent: `Sending ${howMany}. Keep this page open.` });
    let number = 0;
    for (const part of parts(files)) {
      await post(zone.dataset.upload.replace(/[0-]{36}\/0\/$/, `${id}/${number++}/`), part);
      bar.value += part.size;
    }
    zone.querySelector("[name=upload]").value = id;
    zone.closest("form").requestSubmit();
  } catch (error) {
    Object.assign(status, { className: "notice error", textContent: `Nothing was added. ${error.message}` });
    bar.hidden = true;
  }
  zone.classList.remove("sending");
}

for (const zone of document.querySelectorAll("[data-upload]")) {
  zone.onchange = async ({ target }) => {
    await send(zone, [...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
    target.value = "";
  };
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    send(zone, dropped([...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean)));
  };
}

// An earlier job that ends would load the page afresh, and so break off the upload.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (document.querySelector(".sending") && event.detail.xhr.getResponseHeader("HX-Refresh")) event.preventDefault();
});
