// The page's data, and what is being shown of it. All of that view is in the URL, after the "#".
// All text goes into the page as text nodes, never as markup.
"use strict";

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const { states, shared } = data;
const number = (value) => value.toLocaleString("en");
const onGpu = (device) => Boolean(device) && !device.includes(data.emulator);

const instances = data.instances.map(
  ([id, cell, tile, rank, device, problems, cases, worst, findings, warnings, registers, scalar, lds, scratch, spills]) => ({
    ...{ id, rank, cases, worst, findings, registers, scalar, lds, scratch, spills },
    target: id.split("@")[1],
    cell: shared[cell],
    tile: shared[tile],
    state: states[rank],
    device: shared[device],
    problems: shared[problems],
    warnings: shared[warnings],
    size: cases.length,
  }),
);
const squareKey = ({ target, cell, tile }) => `${target} ${cell} ${tile}`;
const squares = Map.groupBy(instances, squareKey);

// The keys of the filters are the names of the form's fields. Beside those there are `group` and `square`, which pick
// instances, `open`, `sort`, and `file` and `line` of the source.
let view = new URLSearchParams();

function linkTo(changes) {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  return `#${next}`;
}

function show(changes, { replace = false, section = "" } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", linkTo(changes));
  draw();
  if (section) goTo($(section));
}

function goTo(node) {
  if (node.tabIndex < 0) node.tabIndex = -1;
  node.focus({ preventScroll: true });
  node.scrollIntoView();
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

const stateLabel = (state) => element("span", { class: "state", "data-state": state }, state);

// Filters

const searchWords = () => (view.get("search") ?? "").toLowerCase().split(/[\s*]+/).filter(Boolean);
const lacking = (words, text) => words.filter((word) => !text.toLowerCase().includes(word));
const findingsOf = (instance, at) => shared[instance.findings?.[at]] ?? "";

function picked() {
  if (view.has("square")) return squares.get(view.get("square")) ?? [];
  if (view.has("group")) return (data.groups[view.get("group")]?.members ?? []).map((at) => instances[at]);
  return instances;
}

// The places of an instance's cases that pass the filters, or null if the instance does not.
function matchingCases(instance, words, state) {
  const { id, cell, device, warnings, problems, cases } = instance;
  const wanted = words.length ? lacking(words, `${id} ${cell} ${device} ${warnings}`) : words;
  const rank = states.indexOf(state), found = [];
  for (let at = 0; at < cases.length; ++at) {
    if (state && +cases[at] !== rank) continue;
    if (!wanted.length || !lacking(wanted, `${problems[at]} ${findingsOf(instance, at)}`).length) found.push(at);
  }
  return found.length || (!wanted.length && (!state || instance.state === state)) ? found : null;
}

// By instance, its cases.
function filtered() {
  const [words, target, state] = [searchWords(), view.get("target"), view.get("state")];
  const chosen = new Map();
  for (const instance of picked()) {
    if ((target && instance.target !== target) || (view.has("spilling") && !instance.spills)) continue;
    const cases = matchingCases(instance, words, state);
    if (cases) chosen.set(instance, cases);
  }
  return chosen;
}
