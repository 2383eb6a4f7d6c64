// What is being shown, and the means to draw it. All text goes into the page as text nodes, never as markup.

const $ = (selector) => document.querySelector(selector);
const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// It is also in the URL, after the "#". The keys of the filters are the names of the form's fields. Beside those
// there are `group` and `square`, which pick cases, `open`, `sort`, and `file` and `line` of the source.
let view = new URLSearchParams();

function changed(changes, from = view) {
  const next = new URLSearchParams(from);
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  return next;
}

function show(next, { replace = false } = {}) {
  try {
    if (`${next}` !== `${view}`) history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  } catch {
    // A frame may have no URL of its own to keep the view in.
  }
  view = next;
  draw();
}

function goTo(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
  // A line stands in its context, and clear of the bars that stick to the top.
  node.scrollIntoView({ block: node.matches("#source tr") ? "center" : "start" });
}

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else if (value) node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const link = (text, keys) => element("a", { href: `#${new URLSearchParams(keys)}` }, text);
const stateLabel = (state) => element("span", { class: "state", "data-state": state }, state);
