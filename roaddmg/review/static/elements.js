// Making and finding elements. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(verdict) {
  const made = element("i", { className: verdict.dashed ? "swatch dashed" : "swatch" });
  made.style.setProperty("--colour", verdict.colour);
  return made;
}

function formatNumber(value, decimals = 0) {
  return value.toLocaleString("en", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** Fills `holder` with buttons of which one is pressed. Returns a function that presses one. */
function makeSwitch(holder, labels, onChoose) {
  const buttons = labels.map((label, index) =>
    element("button", { onclick: () => onChoose(index) }, label),
  );
  holder.replaceChildren(...buttons);
  holder.hidden = labels.length < 2;
  return (chosen) => buttons.forEach((button, index) => press(button, index === chosen));
}

function press(button, pressed) {
  button.setAttribute("aria-pressed", pressed);
}

let toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  byId("toast").classList.add("shown");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").classList.remove("shown"), 2500);
}

function download(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/geo+json" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
