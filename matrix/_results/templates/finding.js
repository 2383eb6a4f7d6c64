// A finding, wherever it is shown: its reason, its source and its command.

// Each source line in the text that the page has becomes a link.
function withLinks(text, lines) {
  const known = lines.filter((line) => places.has(line));
  if (!known.length) return [text];
  const pattern = new RegExp(`(?<![\\w./"-])(${known.map((line) => line.replace(/[^\w]/g, "\\$&")).join("|")})(?!\\d)`);
  return text.split(pattern).map((piece, at) => (at % 2 ? sourceLink(piece, ...places.get(piece)) : piece));
}

function drawCommand(text) {
  const button = element("button", { class: "copy", type: "button", onclick: () => copy(button) }, "Copy");
  return element("div", { class: "command" }, element("code", {}, text), button);
}

// A page served over plain HTTP has no clipboard, and a frame may be refused it.
async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected: press Ctrl+C";
  }
  clearTimeout(button.timer);
  button.timer = setTimeout(() => (button.textContent = "Copy"), 3000);
}

function drawFinding({ input, remark, reason, repro, sites, lines }) {
  const about = [input && `input ${input}`, remark].filter(Boolean).join(", ");
  return element(
    "div",
    { class: "finding" },
    about && element("p", { class: "dim" }, about),
    element("pre", { tabindex: "0" }, withLinks(reason, lines)),
    [...Map.groupBy(sites, ([, place]) => place)].map(([place, same]) => drawExcerpt(same.map(([label]) => label).join(" and "), place)),
    repro && drawCommand(repro),
  );
}

// All that a case has to say.
function drawCase(instance, at) {
  const [findings, state, note] = [caseFindings(instance, at), caseState(instance, at), caseNote(instance, at)];
  const isCut = !findings.length && !note && ["error", "failed", "xfailed"].includes(state);
  const remark = isCut ? "This run has more findings than the page holds. Those of this case are in results.jsonl." : note;
  const said = remark || (!findings.length && (state === "passed" ? "It passed, and nothing was found." : "It has no result."));
  return [said && element("p", {}, said), ...findings.map((place) => drawFinding(findingAt(place)))];
}

// A group's card shows the first of its cases that passes the filters.
function drawGroups(chosen) {
  const sets = new Map();
  const isChosen = ([place, at]) => {
    const instance = instances[place];
    return chosen.has(instance) && (sets.get(place) ?? sets.set(place, new Set(chosen.get(instance))).get(place)).has(at);
  };
  for (const card of document.querySelectorAll("[data-group]")) {
    const { members, smallest } = groups.get(card.dataset.group);
    const member = members.find(isChosen);
    card.hidden = !member;
    if (!member || card.member === member) continue;
    card.member = member;
    const [instance, at, isFirst] = [instances[member[0]], member[1], member === members[0]];
    const shrunk = isFirst && smallest;
    const problem = problemName(shrunk ? shrunk.problem : instance.problems[at]);
    const heading = [
      shrunk ? "Smallest: " : "First: ",
      element("code", {}, link(instance.id, { open: caseId(instance, at) })),
      ...(problem ? [", ", element("code", {}, problem)] : []),
      instance.device && `, device ${instance.device}`,
    ];
    card.querySelector(".example").replaceChildren(element("p", { class: "dim" }, heading), drawFinding({ ...findingAt(member[2]), ...shrunk }));
    for (const node of card.querySelectorAll(".of-first")) node.hidden = !isFirst;
  }
  for (const section of document.querySelectorAll("#groups, #warnings")) {
    section.querySelector(".none").hidden = Boolean(section.querySelector("[data-group]:not([hidden])"));
  }
}
