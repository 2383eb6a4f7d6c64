// Draws the map and the table of instances. All text goes in as text nodes, never as markup.
"use strict";

const MAP_ROWS = 40;
const TABLE_ROWS = 50;

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const { states, shared } = data;
const number = (value) => value.toLocaleString("en");

const instances = data.instances.map(
  ([id, cell, tile, rank, device, problems, cases, worst, registers, scalar, lds, scratch, spills]) => ({
    ...{ id, rank, cases, worst, registers, scalar, lds, scratch, spills },
    target: id.split("@")[1],
    cell: shared[cell],
    tile: shared[tile],
    state: states[rank],
    device: shared[device],
    problems: shared[problems],
    size: cases.length,
  }),
);
const squareKey = ({ target, cell, tile }) => `${target} ${cell} ${tile}`;
const squares = Map.groupBy(instances, squareKey);

const view = { picked: null, sort: "rank", direction: 1, tableRows: TABLE_ROWS, mapRows: MAP_ROWS };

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
const onGpu = (device) => Boolean(device) && !device.includes(data.emulator);

// Filters

function filtered() {
  const words = $("#search").value.toLowerCase().split(/[\s*]+/);
  const [target, state, spilling] = [$("#target").value, $("#state").value, $("#spilling").checked];
  return (view.picked ?? instances).filter(
    (instance) =>
      (!target || instance.target === target) &&
      (!state || instance.state === state || instance.cases.includes(states.indexOf(state))) &&
      (!spilling || instance.spills) &&
      words.every((word) => instance.id.toLowerCase().includes(word)),
  );
}

function pick(chosen, label) {
  view.picked = chosen;
  $("#picked").hidden = !chosen;
  $("#picked").textContent = `${label} ×`;
  draw();
  if (chosen) $("#instances").scrollIntoView();
}

// The map

function drawSquare(map, cell, tile, shown) {
  const members = squares.get(squareKey({ target: map.target, cell, tile })) ?? [];
  const gated = map.gated[cell]?.[tile] ?? 0;
  const counts = states.map((state) => members.filter((instance) => instance.state === state).length);
  // A missing shard's instances are known only by their number.
  counts[states.indexOf("not run")] += Math.max(0, (map.selected[cell]?.[tile] ?? 0) - members.length);
  const found = states.map((state, at) => [state, counts[at]]).filter(([, count]) => count);
  if (!found.length && !gated) return null;

  const told = [...found, ["gated", gated]].filter(([, count]) => count).map(([state, n]) => `${n} ${state}`);
  const title = `${cell} ${tile}: ${told.join(", ")}`;
  const faded = shown.size < instances.length && !members.some((instance) => shown.has(instance));
  const gpu = members.some((instance) => onGpu(instance.device));
  const square = element(members.length ? "button" : "i", {
    class: `square${gpu ? " gpu" : ""}${faded ? " faded" : ""}`,
    "data-state": found[0]?.[0] ?? "gated",
    title,
    "aria-label": title,
    onclick: members.length ? () => pick(members, `${cell} ${tile}`) : null,
  });
  if (found.length > 1) square.style.background = stripes(found);
  return square;
}

// Equal stripes, so that one failure among many passes stays in sight.
function stripes(found) {
  const stops = found.map(([state], at) => `var(--${state.replace(" ", "-")}) 0 ${(100 * (at + 1)) / found.length}%`);
  return `linear-gradient(135deg, ${stops.join(", ")})`;
}

// A header row for each word of the cells' names: fp16, then max, then 2d.
function drawHeader(cells) {
  const words = cells.map((cell) => cell.split("-"));
  const depth = Math.max(...words.map((parts) => parts.length));
  return Array.from({ length: depth }, (_, level) => {
    const spans = [...Map.groupBy(words, (parts) => parts.slice(0, level + 1).join("-")).values()];
    const heads = spans.map((span) => element("th", { colspan: level < depth - 1 && span.length }, span[0][level]));
    return element("tr", {}, element("td"), heads);
  });
}

function drawMap(map, shown, tilesShown) {
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const layers = $("#gated").checked ? [map.selected, map.gated] : [map.selected];
  const cells = [...new Set(layers.flatMap(Object.keys))].sort(natural);
  if (!cells.length) return null;
  const tiles = [...new Set(layers.flatMap(Object.values).flatMap(Object.keys))].sort(natural);
  // Where not all tiles fit, those with the worst of the filtered instances come first.
  const rank = (tile) => tilesShown.get(`${map.target} ${tile}`) ?? states.length;
  if (tiles.length > MAP_ROWS) tiles.sort((a, b) => rank(a) - rank(b));

  const rows = tiles.slice(0, view.mapRows).map((tile) => {
    const drawn = cells.map((cell) => element("td", {}, drawSquare(map, cell, tile, shown)));
    return element("tr", {}, element("th", {}, tile), drawn);
  });
  const device = onGpu(map.device) ? `GPU: ${map.device}` : (map.device ?? "nothing ran");
  const badge = element("span", { class: onGpu(map.device) ? "badge gpu" : "badge" }, device);
  const parts = [element("thead", {}, drawHeader(cells)), element("tbody", {}, rows)];
  const table = element("table", { class: "map", style: `--cells: ${cells.length}` }, parts);
  const rest = tiles.length - rows.length;
  const more = () => {
    view.mapRows *= 4;
    draw();
  };
  return element(
    "article",
    { class: "card scrolls" },
    element("h3", {}, `${map.operation} on ${map.target}`, badge),
    table,
    rest && element("button", { class: "more", onclick: more }, `Show more of the other ${number(rest)} tiles`),
  );
}

// The table

const COLUMNS = {
  ...{ id: "Instance", rank: "State", device: "Ran on", size: "Cases", registers: "Registers" },
  ...{ scalar: "Scalar registers", lds: "LDS bytes", scratch: "Scratch bytes", spills: "Spills" },
};
const FIGURES = Object.keys(COLUMNS).slice(3);

function drawDetails(instance) {
  const cases = instance.problems
    .map((problem, at) => [instance.cases[at], problem])
    .sort(([a], [b]) => a - b)
    .map(([rank, problem]) => element("li", {}, stateLabel(states[rank]), problem));
  const cell = element("td", { colspan: Object.keys(COLUMNS).length });
  if (instance.worst) {
    const [problem, input, reason, repro] = instance.worst.map((at) => shared[at]);
    const command = $("#command").content.cloneNode(true);
    command.querySelector("code").textContent = repro;
    cell.append(element("pre", {}, `${problem} on ${input}\n${reason}`), command);
  }
  cell.append(element("ul", { class: "cases" }, cases));
  return element("tr", { class: "details" }, cell);
}

function drawRow(instance) {
  const toggle = () => (row.nextSibling?.className === "details" ? row.nextSibling.remove() : row.after(drawDetails(instance)));
  const figures = FIGURES.map((key) => {
    const style = key === "spills" && instance.spills ? "figure warn" : "figure";
    return element("td", { class: style }, instance[key] === null ? "" : number(instance[key]));
  });
  const name = element("button", { class: "plain", onclick: toggle }, instance.id);
  const texts = [name, stateLabel(instance.state), instance.device || "no device"];
  const row = element("tr", {}, texts.map((text) => element("td", {}, text)), figures);
  return row;
}

function drawHead([key, label]) {
  const sort = () => {
    view.direction = view.sort === key ? -view.direction : FIGURES.includes(key) ? -1 : 1;
    view.sort = key;
    draw();
  };
  const order = view.sort === key && (view.direction > 0 ? "ascending" : "descending");
  const button = element("button", { class: "plain", onclick: sort }, label);
  return element("th", { class: FIGURES.includes(key) && "figure", "aria-sort": order }, button);
}

function draw() {
  const chosen = filtered();
  const tilesShown = new Map();
  for (const { target, tile, rank } of chosen) {
    tilesShown.set(`${target} ${tile}`, Math.min(rank, tilesShown.get(`${target} ${tile}`) ?? rank));
  }
  const shown = new Set(chosen);
  const maps = data.maps.filter((map) => ["", map.target].includes($("#target").value));
  $("#maps").replaceChildren(...maps.map((map) => drawMap(map, shown, tilesShown) ?? ""));

  const { sort, direction } = view;
  chosen.sort((a, b) => direction * ((a[sort] > b[sort]) - (a[sort] < b[sort])));
  $("#instances thead").replaceChildren(element("tr", {}, Object.entries(COLUMNS).map(drawHead)));
  $("#instances tbody").replaceChildren(...chosen.slice(0, view.tableRows).map(drawRow));
  $("#more").hidden = chosen.length <= view.tableRows;
  $("#shown").textContent = `${number(chosen.length)} of ${number(instances.length)} instances`;
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // A page served over plain HTTP has no clipboard. The command is then left selected.
  await navigator.clipboard?.writeText(code.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

$("#filters").oninput = draw;
$("#filters").onsubmit = (event) => event.preventDefault();
$("#picked").onclick = () => pick(null, "");
$("#more").onclick = () => {
  view.tableRows *= 4;
  draw();
};
document.body.onclick = ({ target }) => {
  const { subset, label } = target.dataset;
  if (subset) pick(data.subsets[subset].map((at) => instances[at]), label);
  if (target.matches(".copy")) copy(target);
};
draw();
