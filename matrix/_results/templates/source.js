// Source files: the lines around a finding, and with coverage, how often each line ran and what it cost.

const COSTS = ["Instructions", "Lanes in use", "Transactions", "Ideal", "Bank conflicts", "Scratch"];
const COSTLIEST = 5;
const sources = new Map(data.sources.map((file) => [file.name, file]));
const sourceLink = (text, file, line) => link(text, { file, line });

function drawExcerpt(label, place) {
  if (!places.has(place)) return null;
  const [name, line] = places.get(place);
  const rows = sources.get(name).lines.filter(([at]) => Math.abs(at - line) <= 3).map(([at, text]) => {
    const cells = [element("th", { class: "figure" }, `${at}`), element("td", { class: "text" }, text)];
    return element("tr", { class: at === line && "named" }, cells);
  });
  const caption = element("caption", { class: "dim" }, `${label}: `, sourceLink(place, name, line));
  return element("table", { class: "list excerpt" }, caption, rows);
}

// By line, the sums of the chosen instances.
function costsOf(file, chosen) {
  const sums = new Map();
  for (const [instance, line, ...figures] of file.costs ?? []) {
    if (instance !== null && !chosen.has(instances[instance])) continue;
    sums.set(line, figures.map((value, at) => value + (sums.get(line)?.[at] ?? 0)));
  }
  return new Map(
    [...sums].map(([line, [instructions, lanes, waveLanes, loads, stores, ideal, conflicts, scratch]]) => {
      const [transactions, share] = [loads + stores, lanes / waveLanes];
      const waste = transactions - ideal + conflicts + scratch;
      return [line, { instructions, share, transactions, ideal, conflicts, scratch, waste }];
    }),
  );
}

function costCells({ instructions, share, transactions, ideal, conflicts, scratch }) {
  const isWaste = [false, false, transactions >= 2 * ideal, false, true, true];
  return [instructions, `${Math.round(100 * share)}%`, transactions, ideal, conflicts, scratch].map((value, at) =>
    element("td", { class: isWaste[at] ? "figure warn" : "figure", "data-label": COSTS[at] }, value && number(value)),
  );
}

function drawCostliest(costs, chosen) {
  const all = [...costs].flatMap(([name, lines]) => [...lines].map(([line, each]) => ({ name, line, ...each })));
  const wasteful = all.filter(({ waste }) => waste > 0).sort((a, b) => b.waste - a.waste);
  const items = wasteful.slice(0, COSTLIEST).map(({ name, line, transactions, ideal, conflicts, scratch }) => {
    const wastes = [
      transactions > ideal && `${counted(transactions, "transaction")} where ${number(ideal)} could do`,
      conflicts && counted(conflicts, "bank conflict"),
      scratch && `${counted(scratch, "trip")} to scratch memory`,
    ];
    return element("li", {}, sourceLink(`${name}:${line}`, name, line), `: ${wastes.filter(Boolean).join(", ")}`);
  });
  const rest = wasteful.length - items.length;
  if (rest || !items.length) items.push(element("li", {}, rest ? `and ${counted(rest, "more line")}` : "No line costs more than it must."));
  $("#costliest ul").replaceChildren(...items);
  const [only] = chosen.keys();
  const whose = chosen.size === 1 ? only.id : `${chosen.size < instances.length ? "the" : "all"} ${counted(chosen.size, data.noun)}`;
  $("#costliest p").textContent = data.costsNarrow
    ? `Costs are summed over every case of ${whose}. The filters narrow them, but not Runs.`
    : "Costs are summed over the whole run. It does not have them apart, so the filters do not narrow them.";
}

function drawListing(file, costs) {
  const [runs, oneWay] = [new Map(file.runs), new Set(file.oneWay)];
  const body = element("tbody");
  for (const [at, [line, text]] of file.lines.entries()) {
    const kind = !runs.has(line) ? "no code" : !runs.get(line) ? "never ran" : oneWay.has(line) ? "one way" : "ran";
    const told = { "no code": "", "never ran": "never", "one way": "one way" }[kind] ?? number(runs.get(line));
    const cells = [element("th", { class: "figure" }, `${line}`), element("td", { class: "text" }, text)];
    if (file.runs) {
      cells.push(element("td", { class: "figure", "data-label": "Runs" }, told));
      cells.push(...(costs.has(line) ? costCells(costs.get(line)) : [element("td", { colspan: COSTS.length })]));
    }
    const follows = line - 1 === (file.lines[at - 1]?.[0] ?? line - 1);
    body.append(element("tr", { "data-line": line, "data-kind": file.runs && kind, class: !follows && "after-gap" }, cells));
  }
  const labels = ["Line", "Source", ...(file.runs ? ["Runs", ...COSTS] : [])];
  const heads = labels.map((label) => element("th", { class: label !== "Source" && "figure" }, label));
  $("#source h3").textContent = file.runs ? file.name : `${file.name}: the lines around findings`;
  $("#source .listing table").replaceChildren(element("thead", {}, element("tr", {}, heads)), body);
}

function drawSource(chosen) {
  const file = sources.get(view.get("file")) ?? data.sources[0];
  const key = JSON.stringify([file?.name, view.get("list"), FILTERS.map((name) => view.get(name))]);
  if (!file || $("#source").drawn === key) return;
  $("#source").drawn = key;
  const costs = new Map(data.sources.map((each) => [each.name, costsOf(each, chosen)]));
  if ($("#costliest")) drawCostliest(costs, chosen);
  drawListing(file, costs.get(file.name));
}
