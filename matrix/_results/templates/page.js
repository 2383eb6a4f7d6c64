// Keeps the page, its form and its URL in step.

const fields = [...$("#filters").elements].filter((field) => field.name);

// The cards and rows that the template drew. One that has members also stays if the search finds one of those.
function filterTheRest(chosen) {
  const words = searchWords();
  for (const node of document.querySelectorAll("[data-searched]")) {
    const members = data.groups[node.dataset.searched]?.members ?? [];
    const isFound = !lacking(words, node.textContent).length;
    node.hidden = !isFound && !members.some((at) => chosen.has(instances[at]));
  }
}

function draw() {
  view = new URLSearchParams(location.hash.slice(1));
  for (const field of fields) {
    if (field.type === "checkbox") field.checked = view.has(field.name);
    else field.value = view.get(field.name) ?? "";
  }
  const label = view.get("square") ?? data.groups[view.get("group")]?.label;
  $("#picked").hidden = !label;
  $("#picked").textContent = `${label} ×`;

  const [focused, chosen] = [document.activeElement?.dataset.key, filtered()];
  drawMaps(chosen);
  drawTable(chosen);
  drawSource();
  filterTheRest(chosen);
  if (focused) $(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// After a link, Back or Forward, or as the page opens.
function arrive() {
  const before = view;
  draw();
  const isNew = (key) => view.has(key) && view.get(key) !== before.get(key);
  const line = $(`#source [data-line="${CSS.escape(view.get("line"))}"]`);
  const place = isNew("open") ? $("[aria-expanded=true]") : isNew("line") && line ? line : isNew("file") ? $("#source") : null;
  if (place) goTo(place);
  else if (["group", "square", "list"].some(isNew)) goTo($("#instances"));
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // A page served over plain HTTP has no clipboard. The command is then left selected.
  await navigator.clipboard?.writeText(code.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

$("#filters").oninput = ({ target: field }) => {
  const value = field.type === "checkbox" ? field.checked && "on" : field.value;
  // Back goes to before a search, not through each of its letters.
  show({ [field.name]: value }, { replace: field.name === "search" && view.has("search") });
};
$("#filters").onsubmit = (event) => event.preventDefault();
$("#picked").onclick = () => show({ group: "", square: "" }, { section: "#instances" });
$("#more").onclick = () => {
  tableRows *= 4;
  draw();
};
document.body.onclick = ({ target }) => {
  if (target.dataset.section) goTo($(target.dataset.section));
  if (target.matches(".copy")) copy(target);
};
onpopstate = arrive;
arrive();
