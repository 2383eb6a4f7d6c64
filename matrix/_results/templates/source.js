// One source file, with how often each line ran and what it cost.

const COSTS = ["Instructions", "Lanes in use", "Transactions", "Ideal", "Bank conflicts", "Scratch"];

function costCells([instructions, lanes, waveLanes, loads, stores, ideal, conflicts, scratch]) {
  const cell = (text, isWaste) => element("td", { class: isWaste ? "figure warn" : "figure" }, text);
  const count = (value) => (value ? number(value) : "");
  return [
    cell(count(instructions)),
    cell(`${Math.round((100 * lanes) / waveLanes)}%`),
    cell(count(loads + stores), loads + stores >= 2 * ideal),
    cell(count(ideal)),
    cell(count(conflicts), true),
    cell(count(scratch), true),
  ];
}

function drawSource() {
  const file = data.sources.find(({ name }) => name === view.get("file")) ?? data.sources[0];
  if (!file || $("#source").dataset.file === file.name) return;
  $("#source").dataset.file = file.name;
  $("#source h3").textContent = file.name;
  const [runs, oneWay] = [new Map(file.runs), new Set(file.oneWay)];
  const costs = new Map(file.costs.map(([line, ...figures]) => [line, figures]));
  const rows = file.text.replace(/\n$/, "").split("\n").map((text, at) => {
    const line = at + 1;
    const kind = !runs.has(line) ? "no code" : !runs.get(line) ? "never ran" : oneWay.has(line) ? "one way" : "ran";
    const told = { "no code": "", "never ran": "never", "one way": "one way" }[kind] ?? number(runs.get(line));
    const start = [element("th", { class: "figure" }, `${line}`), element("td", { class: "figure" }, told)];
    const figures = costs.has(line) ? costCells(costs.get(line)) : [element("td", { colspan: COSTS.length })];
    return element("tr", { "data-line": line, "data-kind": kind }, start, element("td", { class: "text" }, text), figures);
  });
  const heads = ["Line", "Runs", "Source", ...COSTS].map((label) => element("th", { class: label !== "Source" && "figure" }, label));
  const body = element("tbody");
  for (const row of rows) body.append(row);
  $("#source table").replaceChildren(element("thead", {}, element("tr", {}, heads)), body);
}
