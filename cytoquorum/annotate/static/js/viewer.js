// Shows one picture at a time. label.js decides which.

const element = (id) => document.getElementById(id);
let zoom = 1;
let changed = false;

// Decode ahead of time, so that showing costs one frame.
export async function prepare(picture) {
  const image = Object.assign(new Image(), { src: picture.src, alt: "The image to label", draggable: false });
  await image.decode();
  return image;
}

export function show(prepared) {
  element("picture").replaceChildren(prepared);
  setZoom(1);
  changed = false;
}

export const displayChanged = () => changed;

function setZoom(value) {
  zoom = Math.min(8, Math.max(0.25, value));
  element("picture").style.setProperty("--zoom", zoom);
}

element("zoom-in").onclick = () => setZoom(zoom * 1.5);
element("zoom-out").onclick = () => setZoom(zoom / 1.5);
element("toggle-mark").onclick = ({ currentTarget }) => {
  element("mark").hidden = !element("mark").hidden;
  currentTarget.ariaPressed = !element("mark").hidden;
};
