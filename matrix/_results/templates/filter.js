// Which cases pass the filters.

const FILTERS = ["search", "target", "state", "spilling", "group", "square"];

// A word matches where a word or a number starts, and a number matches whole: nan is not in nonan, nor :33 in :330.
function patternOf(word) {
  const before = /^[a-z]/i.test(word) ? "(?<![a-z])" : /^\d/.test(word) ? "(?<!\\d)" : "";
  const after = locate(word)?.at >= 0 ? "$" : /\d$/.test(word) ? "(?!\\d)" : "";
  return new RegExp(before + word.replace(/[^\w]/g, "\\$&") + after, "i");
}

const searchPatterns = () => (view.get("search") ?? "").split(/[\s*]+/).filter(Boolean).map(patternOf);

// Tells whether a case has the word. Each shared text is looked at once.
function searcher(pattern) {
  const known = new Map();
  const has = (at) => known.get(at) ?? known.set(at, pattern.test(shared[at] ?? "")).get(at);
  const inFinding = (place) => {
    const [check, input, remark, reason] = shared[place];
    return has(check) || has(input) || has(remark) || shared[reason].some(has);
  };
  return (instance, at) =>
    pattern.test(`${instance.cell} ${instance.device} ${caseId(instance, at)}`) ||
    has(instance.notes[at]) ||
    caseFindings(instance, at).some(inFinding);
}

// By instance, the cases that a group or a square leaves.
function picked() {
  const whole = (instance) => [instance, [...instance.problems.keys()]];
  if (view.has("square")) return (squares.get(view.get("square")) ?? []).map(whole);
  if (!view.has("group")) return instances.map(whole);
  const members = Map.groupBy(groups.get(view.get("group"))?.members ?? [], ([instance]) => instances[instance]);
  return [...members].map(([instance, own]) => [instance, own.map(([, at]) => at)]);
}

// By instance, its cases. A state is that of what is listed: of the instance, or of the case.
function filtered() {
  const [searchers, target, state] = [searchPatterns().map(searcher), view.get("target"), view.get("state")];
  const chosen = new Map();
  for (const [instance, all] of picked()) {
    if ((target && instance.target !== target) || (view.has("spilling") && !instance.spills)) continue;
    if (state && view.get("list") !== "cases" && instance.state !== state) continue;
    const passes = (at) => (!state || caseState(instance, at) === state) && searchers.every((has) => has(instance, at));
    const cases = state || searchers.length ? all.filter(passes) : all;
    if (cases.length || (!all.length && !searchers.length && (!state || instance.state === state))) chosen.set(instance, cases);
  }
  return chosen;
}
