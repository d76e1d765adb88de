// What a key may stand for in a `data-key`: first what it types, and then its place on the keyboard.
// A French keyboard gives digits only with Shift, and a Russian or Greek one gives no Latin letters.
function keyNames({ key, code }) {
  const place = /^(?!\p{Script=Latin})\p{L}$/u.test(key) ? code.match(/^(?:Digit|Key)(.)$/) : code.match(/^Digit(.)$/);
  return [key, place?.[1]].filter(Boolean).map((name) => name.toLowerCase());
}

const among = (controls, names) => names.map((name) => controls.find(({ dataset }) => dataset.key.split(" ").includes(name))).find(Boolean);

// The answer or tool that a key presses. Without Shift, a digit's key gives its answer even if it types a tool's sign.
export function pressedBy(event, answers, tools) {
  const names = keyNames(event);
  return among(answers, event.shiftKey ? names.slice(0, 1) : names) ?? among([...answers, ...tools], names);
}
