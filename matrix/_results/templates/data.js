// The run, as page_data.py gives it. A case is an instance and a place in its lists.
"use strict";

const data = JSON.parse(document.querySelector("#data").textContent);
const { states, shared } = data;
const onGpu = (device) => Boolean(device) && !device.includes(data.emulator);

const instances = data.instances.map(
  ([id, cell, tile, rank, device, problems, cases, findings, notes, registers, scalar, lds, scratch, spills]) => ({
    ...{ id, rank, cases, findings, registers, scalar, lds, scratch, spills },
    target: id.split("@")[1],
    cell: shared[cell],
    tile: shared[tile],
    state: states[rank],
    device: shared[device],
    problems: shared[problems],
    notes: shared[notes],
    size: cases.length,
  }),
);
const groups = new Map(Object.entries(data.groups));
const places = new Map(Object.entries(data.places));
const squareKey = ({ target, cell, tile }) => `${target} ${cell} ${tile}`;
const squares = Map.groupBy(instances, squareKey);

const caseId = (instance, at) => `${instance.id}:${instance.problems[at]}`;
const caseState = (instance, at) => states[instance.cases[at]];
const caseNote = (instance, at) => shared[instance.notes[at]] ?? "";
const caseFindings = (instance, at) => instance.findings?.[at] ?? [];
// A program or a test has one case, which needs no name.
const problemName = (problem) => (problem === data.whole ? "" : problem);

function findingAt(place) {
  const [check, input, remark, reason, repro, sites, lines] = shared[place].map((at) => shared[at]);
  const joined = (pieces) => pieces.map((at) => shared[at]).join("");
  return { check, input, remark, reason: joined(reason), repro: joined(repro), sites, lines };
}

// The instance and the case that an id names. For an instance's id, the case is -1.
function locate(id) {
  const instance = id && instances.find((each) => id === each.id || id.startsWith(`${each.id}:`));
  const at = instance ? instance.problems.indexOf(id.slice(instance.id.length + 1)) : -1;
  return instance && (at >= 0 || id === instance.id) ? { instance, at } : null;
}
