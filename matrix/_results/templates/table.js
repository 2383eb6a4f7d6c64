// The table of instances, or of their cases.

let tableRows = 50;

const RESOURCES = { registers: "Registers", scalar: "Scalar registers", lds: "LDS bytes", scratch: "Scratch bytes", spills: "Spills" };
// A program's tests have none: its kernels have a table of their own.
const FIGURES = { size: "Cases", ...(instances.some((instance) => instance.registers !== null) ? RESOURCES : {}) };
const NOUN = data.noun[0].toUpperCase() + data.noun.slice(1);
const COLUMNS = { id: NOUN, rank: "State", device: "Ran on", ...FIGURES };
const CASE_COLUMNS = ["Case", "State", "Found"];

const detailsRow = (columns, ...children) => element("tr", { class: "details" }, element("td", { colspan: columns }, ...children));

// A second click closes what the first opened.
function opener(text, id, isOpen) {
  const onclick = () => show(changed({ open: !isOpen && id }));
  return element("button", { class: "plain", onclick, "data-key": id, "aria-expanded": `${isOpen}` }, text);
}

function summaryOf(instance, at) {
  const checks = caseFindings(instance, at).map(findingAt).map(({ check, input, remark }) =>
    [check, input && ` on ${input}`, remark && ` (${remark.split(":")[0]})`].join(""),
  );
  return [...new Set([caseNote(instance, at), ...checks])].filter(Boolean).join(", ");
}

// Its cases, the worst first. Unless one was asked for, the first is open.
function drawDetails(instance, matching, asked) {
  const hasFindings = (at) => Math.sign(caseFindings(instance, at).length);
  const sorted = matching.toSorted((a, b) => instance.cases[a] - instance.cases[b] || hasFindings(b) - hasFindings(a));
  const open = asked >= 0 ? asked : sorted[0];
  const cases = sorted.map((at) => {
    const [id, onclick] = [caseId(instance, at), () => show(changed({ open: caseId(instance, at) }))];
    const button = element("button", { class: "plain", onclick, "data-key": id, "aria-current": at === open && "true" });
    button.append(instance.problems[at]);
    return element("li", {}, stateLabel(caseState(instance, at)), button, element("span", { class: "dim" }, ` ${summaryOf(instance, at)}`));
  });
  const list = sorted.length && instance.size > 1 && element("ul", { class: "cases", "aria-label": "Cases" }, cases);
  const heading = problemName(instance.problems[open]);
  const body = open === undefined ? [] : [heading && element("h3", {}, heading), ...drawCase(instance, open)];
  return detailsRow(Object.keys(COLUMNS).length, list, element("div", { class: "case" }, body));
}

function drawInstance(instance, matching, open) {
  const isOpen = open?.instance === instance;
  const figures = Object.keys(FIGURES).map((key) => {
    const style = key === "spills" && instance.spills ? "figure warn" : "figure";
    return element("td", { class: style }, instance[key] === null ? "" : number(instance[key]));
  });
  const warns = Object.values(instance.findings ?? {}).flat().some((place) => shared[shared[place][2]] === "warning");
  const isReused = instance.notes.some((at) => shared[at].startsWith(data.reused));
  const remarks = [warns && " with warnings", isReused && " (reused)"].map((text) => text && element("span", { class: "dim" }, text));
  const texts = [opener(instance.id, instance.id, isOpen), [stateLabel(instance.state), ...remarks], instance.device || "no device"];
  const row = element("tr", {}, texts.map((text) => element("td", {}, text)), figures);
  return isOpen ? [row, drawDetails(instance, matching, open.at)] : [row];
}

function drawHead([key, label], sort, descending) {
  const turned = sort === key ? !descending : key in FIGURES;
  const button = element("button", { class: "plain", "data-key": `sort ${key}` }, label);
  button.onclick = () => show(changed({ sort: `${turned ? "-" : ""}${key}` }));
  const order = sort === key && (descending ? "descending" : "ascending");
  return element("th", { class: key in FIGURES && "figure", "aria-sort": order }, button);
}

// What is open is listed, however far down it would stand.
const listed = (all, isOpen) => all.filter((each, at) => at < tableRows || isOpen(each));

function instanceRows(chosen, open) {
  const asked = view.get("sort") ?? "rank";
  const [sort, descending] = [asked.replace("-", ""), asked.startsWith("-")];
  const sorted = [...chosen.keys()].sort((a, b) => (descending ? -1 : 1) * ((a[sort] > b[sort]) - (a[sort] < b[sort])));
  return {
    head: Object.entries(COLUMNS).map((column) => drawHead(column, sort, descending)),
    rows: listed(sorted, (each) => each === open?.instance).flatMap((each) => drawInstance(each, chosen.get(each), open)),
    total: chosen.size,
  };
}

function caseRows(chosen, open) {
  const all = [...chosen].flatMap(([instance, cases]) => cases.map((at) => [instance, at]));
  const isOpen = ([instance, at]) => instance === open?.instance && at === open.at;
  all.sort(([a, at], [b, other]) => a.cases[at] - b.cases[other]);
  const rows = listed(all, isOpen).flatMap(([instance, at]) => {
    const id = caseId(instance, at);
    const name = opener(problemName(instance.problems[at]) ? id : instance.id, id, isOpen([instance, at]));
    const texts = [name, stateLabel(caseState(instance, at)), summaryOf(instance, at)];
    const row = element("tr", {}, texts.map((text) => element("td", { class: "code wraps" }, text)));
    return isOpen([instance, at]) ? [row, detailsRow(CASE_COLUMNS.length, drawCase(instance, at))] : [row];
  });
  return { head: CASE_COLUMNS.map((label) => element("th", {}, label)), rows, total: all.length };
}

function drawTable(chosen) {
  const listsCases = view.get("list") === "cases";
  const { head, rows, total } = (listsCases ? caseRows : instanceRows)(chosen, locate(view.get("open")));
  const [noun, all] = listsCases ? ["case", data.cases] : [data.noun, instances.length];
  $("#instances h2").textContent = listsCases ? "Cases" : `${NOUN}s`;
  $("#instances thead").replaceChildren(element("tr", {}, head));
  $("#instances tbody").replaceChildren(...rows);
  $("#more").hidden = total <= tableRows;
  $("#more").textContent = `These are the first ${number(tableRows)} of ${number(total)}. Show more`;
  $("#no-match").hidden = total > 0 || !FILTERS.some((key) => view.has(key));
  $("#no-match").textContent = `No ${noun} passes the filters.`;
  $("#shown").textContent = `${number(total)} of ${counted(all, noun)}`;
  $("#unnamed").hidden = !data.unnamed || !["not run", null].includes(view.get("state"));
}
