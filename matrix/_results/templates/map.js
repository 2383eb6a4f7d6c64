// The map of each operation and target: a square for each cell and tile.

let mapRows = 40;

function drawSquare(map, cell, tile, chosen) {
  const key = squareKey({ target: map.target, cell, tile });
  const members = squares.get(key) ?? [];
  const gated = map.gated[cell]?.[tile] ?? 0;
  const counts = states.map((state) => members.filter((instance) => instance.state === state).length);
  // A missing shard's instances are known only by their number.
  counts[states.indexOf("not run")] += Math.max(0, (map.selected[cell]?.[tile] ?? 0) - members.length);
  const found = states.map((state, at) => [state, counts[at]]).filter(([, count]) => count);
  if (!found.length && !gated) return null;

  const told = [...found, ["gated", gated]].filter(([, count]) => count).map(([state, n]) => `${n} ${state}`);
  const title = [`${cell} ${tile}: ${told.join(", ")}`, ...rejectionsOf(map, cell, tile)].join("\n");
  const faded = chosen.size < instances.length && !members.some((instance) => chosen.has(instance));
  const gpu = members.some((instance) => onGpu(instance.device));
  const square = element("button", {
    class: `square${gpu ? " gpu" : ""}${faded ? " faded" : ""}`,
    "data-state": found[0]?.[0] ?? "gated",
    "data-key": `${map.operation} ${key}`,
    title,
    "aria-label": title,
    tabindex: "-1",
    "aria-pressed": `${view.get("square") === key}`,
    onclick: () => {
      show(changed({ square: view.get("square") !== key && key, group: "", open: "" }));
      if (view.has("square")) goTo($("#instances"));
    },
  });
  if (found.length > 1) square.style.background = stripes(found);
  return square;
}

const rejectionsOf = (map, cell, tile) => (map.reasons[cell]?.[tile] ?? []).map((at) => map.sentences[at]);

function drawRejections() {
  const reasons = data.maps.flatMap((map) =>
    Object.entries(map.reasons).flatMap(([cell, tiles]) =>
      Object.keys(tiles)
        .filter((tile) => squareKey({ target: map.target, cell, tile }) === view.get("square"))
        .flatMap((tile) => rejectionsOf(map, cell, tile)),
    ),
  );
  $("#why").hidden = !reasons.length;
  $("#why ul").replaceChildren(...reasons.map((text) => element("li", {}, text)));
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

function drawMap(map, chosen, worstOfTile) {
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const layers = view.has("gated") ? [map.selected, map.gated] : [map.selected];
  const cells = [...new Set(layers.flatMap(Object.keys))].sort(natural);
  if (!cells.length) return "";
  const tiles = [...new Set(layers.flatMap(Object.values).flatMap(Object.keys))].sort(natural);
  // Where not all tiles fit, those with the worst of the filtered instances come first.
  const rank = (tile) => worstOfTile.get(`${map.target} ${tile}`) ?? states.length;
  if (tiles.length > mapRows) tiles.sort((a, b) => rank(a) - rank(b));

  const rows = tiles.slice(0, mapRows).map((tile) => {
    const drawn = cells.map((cell) => element("td", {}, drawSquare(map, cell, tile, chosen)));
    return element("tr", {}, element("th", {}, tile), drawn);
  });
  const device = onGpu(map.device) ? `GPU: ${map.device}` : (map.device ?? "nothing ran");
  const badge = element("span", { class: onGpu(map.device) ? "badge gpu" : "badge" }, device);
  const parts = [element("thead", {}, drawHeader(cells)), element("tbody", {}, rows)];
  const table = element("table", { class: "map", style: `--cells: ${cells.length}` }, parts);
  // Tab stops once in a map, and the arrow keys move within it.
  table.querySelector("button")?.setAttribute("tabindex", "0");
  table.onkeydown = moveInMap;
  const rest = tiles.length - rows.length;
  const more = () => {
    mapRows *= 4;
    draw();
  };
  const button = element("button", { class: "more", onclick: more, "data-key": `more ${map.operation} ${map.target}` });
  button.append(`Show more of the other ${number(rest)} tiles`);
  const heading = element("h3", {}, `${map.operation} on ${map.target}`, badge);
  return element("article", { class: "card scrolls" }, heading, table, rest && button);
}

function moveInMap(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!step) return;
  event.preventDefault();
  const { rows } = event.currentTarget, from = event.target.closest("td");
  let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  while (rows[(row += step[0])]?.cells[(column += step[1])]) {
    const square = rows[row].cells[column].querySelector("button");
    if (square) return square.focus();
  }
}

function drawMaps(chosen) {
  const worstOfTile = new Map();
  for (const { target, tile, rank } of chosen.keys()) {
    worstOfTile.set(`${target} ${tile}`, Math.min(rank, worstOfTile.get(`${target} ${tile}`) ?? rank));
  }
  const maps = data.maps.filter((map) => !view.has("target") || map.target === view.get("target"));
  $("#maps").replaceChildren(...maps.map((map) => drawMap(map, chosen, worstOfTile)));
  drawRejections();
}
