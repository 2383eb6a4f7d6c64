// Keeps the page, its form and its URL in step.

const fields = [...$("#filters").elements].filter((field) => field.name);
const lineOf = (line) => $(`#source [data-line="${CSS.escape(line)}"]`);

// What a link names that this run does not have. It may be from another run's page.
function strangers() {
  const isOption = (field) => (value) => [...field.options].some((option) => option.value === value);
  const exists = {
    open: locate,
    group: (name) => groups.has(name),
    square: (key) => squares.has(key) || !$("#why").hidden,
    file: (name) => sources.has(name),
    line: lineOf,
    target: isOption($("#target")),
    state: isOption($("#state")),
  };
  return Object.entries(exists).filter(([key, has]) => view.has(key) && !has(view.get(key))).map(([key]) => view.get(key));
}

function draw() {
  for (const field of fields) {
    if (field.type === "checkbox") field.checked = view.has(field.name);
    else field.value = view.get(field.name) ?? "";
  }
  const label = view.get("square") ?? groups.get(view.get("group"))?.label;
  $("#picked").hidden = !label;
  $("#picked").textContent = `${label} ×`;
  $("#clear").hidden = !FILTERS.some((key) => view.has(key));

  const [focused, chosen, patterns] = [document.activeElement?.dataset.key, filtered(), searchPatterns()];
  for (const part of [drawMaps, drawGroups, drawTable, drawSource]) part(chosen);
  for (const row of document.querySelectorAll("[data-searched]")) {
    row.hidden = !patterns.every((pattern) => pattern.test(row.textContent));
  }
  const missing = strangers();
  $("#stale").hidden = !missing.length;
  $("#stale").textContent = `The link names what this run does not have: ${missing.join(", ")}`;
  if (focused) $(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// Goes to what these keys of the view are about.
function reveal(keys) {
  const targets = {
    open: () => $("#instances [aria-expanded=true]"),
    line: () => lineOf(view.get("line")),
    file: () => sources.has(view.get("file")) && $("#source"),
    ...Object.fromEntries(["group", "square", "list"].map((key) => [key, () => $("#instances")])),
  };
  const place = Object.entries(targets).map(([key, find]) => keys.includes(key) && find()).find(Boolean);
  if (place && $("#stale").hidden) goTo(place);
}

// After Back or Forward, or as the page opens.
function arrive() {
  const before = view;
  view = new URLSearchParams(location.hash.slice(1));
  draw();
  reveal([...view.keys()].filter((key) => view.get(key) !== before.get(key)));
}

// A link into the source keeps the filters, which narrow its costs. Any other says all that is to be shown.
function follow(anchor) {
  const keys = new URLSearchParams(anchor.getAttribute("href").slice(1));
  show(keys.has("file") ? changed({ line: "", ...Object.fromEntries(keys) }) : keys);
  reveal([...keys.keys()]);
}

$("#filters").oninput = ({ target: field }) => {
  const value = field.type === "checkbox" ? field.checked && "on" : field.value;
  // Back goes to before a search, not through each of its letters.
  show(changed({ [field.name]: value }), { replace: field.name === "search" && view.has("search") });
};
$("#filters").onsubmit = (event) => event.preventDefault();
$("#picked").onclick = () => {
  show(changed({ group: "", square: "" }));
  goTo($("#instances"));
};
$("#clear").onclick = () => {
  show(changed(Object.fromEntries(FILTERS.map((key) => [key, ""]))));
  $("#search").focus({ preventScroll: true });
};
$("#more").onclick = () => {
  tableRows *= 4;
  draw();
};
document.body.onclick = (event) => {
  const { target } = event;
  if (target.dataset.section) goTo($(target.dataset.section));
  if (target.matches("a") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(target);
  }
};
// The bar of filters wraps on a narrow screen, and whatever is gone to must stand below it.
new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${$("#filters").offsetHeight}px`)).observe($("#filters"));
document.documentElement.style.setProperty("--bar", `${$("#filters").offsetHeight}px`);
onpopstate = arrive;
arrive();
