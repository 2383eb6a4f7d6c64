// The table of instances, or of their cases.

let tableRows = 50;

const RESOURCES = { registers: "Registers", scalar: "Scalar registers", lds: "LDS bytes", scratch: "Scratch bytes", spills: "Spills" };
// A program's tests have none: its kernels have a table of their own.
const FIGURES = { size: "Cases", ...(instances.some((instance) => instance.registers !== null) ? RESOURCES : {}) };
const COLUMNS = { id: data.noun, rank: "State", device: "Ran on", ...FIGURES };

function drawDetails(instance, matching) {
  const cell = element("td", { colspan: Object.keys(COLUMNS).length });
  if (instance.worst) {
    const [problem, input, reason, repro] = instance.worst.map((at) => shared[at]);
    const command = $("#command").content.cloneNode(true);
    command.querySelector("code").textContent = repro;
    cell.append(element("pre", { tabindex: "0" }, `${data.isProgram ? problem : `${problem} on ${input}`}\n${reason}`), command);
  }
  if (instance.warnings) cell.append(element("p", {}, `Warnings: ${instance.warnings}`));
  const cases = matching
    .toSorted((a, b) => instance.cases[a] - instance.cases[b])
    .map((at) => {
      const findings = element("span", { class: "dim" }, ` ${findingsOf(instance, at)}`);
      return element("li", {}, stateLabel(states[instance.cases[at]]), instance.problems[at], findings);
    });
  cell.append(element("ul", { class: "cases", tabindex: "0", "aria-label": "Cases" }, cases));
  return element("tr", { class: "details" }, cell);
}

function drawInstance(instance, matching) {
  const isOpen = view.get("open") === instance.id;
  const figures = Object.keys(FIGURES).map((key) => {
    const style = key === "spills" && instance.spills ? "figure warn" : "figure";
    return element("td", { class: style }, instance[key] === null ? "" : number(instance[key]));
  });
  const toggle = () => show({ open: isOpen ? "" : instance.id });
  const name = element("button", { class: "plain", onclick: toggle, "data-key": instance.id, "aria-expanded": `${isOpen}` });
  name.append(instance.id);
  const state = [stateLabel(instance.state), instance.warnings && element("span", { class: "dim" }, " with warnings")];
  const texts = [name, state, instance.device || "no device"];
  const row = element("tr", {}, texts.map((text) => element("td", {}, text)), figures);
  return isOpen ? [row, drawDetails(instance, matching)] : [row];
}

function drawHead([key, label], sort, descending) {
  const turned = sort === key ? !descending : key in FIGURES;
  const button = element("button", { class: "plain", "data-key": `sort ${key}` }, label);
  button.onclick = () => show({ sort: `${turned ? "-" : ""}${key}` });
  const order = sort === key && (descending ? "descending" : "ascending");
  return element("th", { class: key in FIGURES && "figure", "aria-sort": order }, button);
}

function instanceRows(chosen) {
  const asked = view.get("sort") ?? "rank";
  const [sort, descending] = [asked.replace("-", ""), asked.startsWith("-")];
  const sorted = [...chosen.keys()].sort((a, b) => (descending ? -1 : 1) * ((a[sort] > b[sort]) - (a[sort] < b[sort])));
  const listed = sorted.slice(0, tableRows);
  listed.push(...sorted.slice(tableRows).filter((instance) => instance.id === view.get("open")));
  return {
    head: Object.entries(COLUMNS).map((column) => drawHead(column, sort, descending)),
    rows: listed.flatMap((instance) => drawInstance(instance, chosen.get(instance))),
    total: chosen.size,
  };
}

function caseRows(chosen) {
  const rows = [];
  let total = 0;
  for (const [instance, matching] of chosen) {
    total += matching.length;
    for (const at of matching.slice(0, tableRows - rows.length)) {
      const link = element("a", { href: linkTo({ list: "", open: instance.id }) }, instance.id);
      const texts = [link, instance.problems[at], stateLabel(states[instance.cases[at]]), findingsOf(instance, at)];
      rows.push(element("tr", {}, texts.map((text) => element("td", { class: "code" }, text))));
    }
  }
  const labels = [data.noun, data.isProgram ? "Parameters" : "Problem", "State", "Found"];
  return { head: labels.map((label) => element("th", {}, label)), rows, total };
}

function drawTable(chosen) {
  const listsCases = view.get("list") === "cases";
  const { head, rows, total } = listsCases ? caseRows(chosen) : instanceRows(chosen);
  const [noun, all] = listsCases ? ["cases", data.cases] : [`${data.noun.toLowerCase()}s`, instances.length];
  $("#instances h2").textContent = listsCases ? "Cases" : `${data.noun}s`;
  $("#instances thead").replaceChildren(element("tr", {}, head));
  $("#instances tbody").replaceChildren(...rows);
  $("#more").hidden = total <= tableRows;
  $("#shown").textContent = `${number(total)} of ${number(all)} ${noun}`;
  $("#unnamed").hidden = !data.unnamed || !["not run", null].includes(view.get("state"));
}
