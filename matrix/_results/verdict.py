"""The one verdict. Every way in, a merge and the page all get theirs from `judge`, and from what is on disk."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from kernelmatrix._base.cards import CARDS
from kernelmatrix._base.errors import Exit
from kernelmatrix._base.words import count, sample_note
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.manifest import FAILURES_ONLY, Manifest, Part
from kernelmatrix._model.results import EMULATOR, device_kind
from kernelmatrix._results.folder import CASES, StoredRun
from kernelmatrix._results.ledger import Answers, Ledger
from kernelmatrix._results.parts import find_gaps, join_manifests, parts_of

_EXTRAS = {
    "damaged": "that cannot be read",
    "unplanned": f"for no case in its {CASES}",
    "repeated": "for a case that already has one",
}


class Scope(Enum):
    """What must have a result."""

    #: Every case of the selection, in every shard and cell. That is a merge.
    SELECTION = auto()
    #: Every case that these folders plan. That is a run, be it of one shard or of some cells.
    FOLDERS = auto()
    #: Nothing more: `--failed` has run all that it was asked to.
    RERUN = auto()


@dataclass(frozen=True, kw_only=True)
class Verdict:
    #: Of all the folders together.
    manifest: Manifest
    ledger: Ledger
    scope: Scope
    #: By target, the cases in the scope.
    planned: Counter[str]
    #: Why the results are not those of the scope, each case once.
    gaps: Sequence[str]
    stale: Sequence[KnownFault]
    #: What is worth knowing and fails nothing, in sentences.
    notes: Sequence[str]

    @property
    def not_run(self) -> int:
        return max(0, self.planned.total() - self.ledger.tally.total)

    @property
    def idle(self) -> list[str]:
        """The instances that ran no case."""
        idle = [name for name, row in self.ledger.rows.items() if row.idle and not self.gaps]
        if not self.manifest.may_idle:
            return idle
        meant = [fault for fault in self.manifest.known_faults if fault.names_check("no-kernel")]
        unproved = (name for name in idle if name.partition("@")[2] not in self.manifest.devices)
        return [name for name in unproved if not any(fault.covers(name) for fault in meant)]

    @property
    def partial(self) -> bool:
        only_failures = self.manifest.sample == FAILURES_ONLY and self.scope is not Scope.SELECTION
        return only_failures or (self.scope is Scope.RERUN and self.not_run > 0)

    @property
    def exit(self) -> Exit:
        if (
            self.ledger.tally.bad
            or self.stale
            or self.gaps
            or (self.not_run and self.scope is not Scope.RERUN)
        ):
            return Exit.FAILED
        silent = not any(
            row.devices or (row.worst and row.worst.findings) for row in self.ledger.rows.values()
        )
        nothing_ran = silent and (self.partial or self.manifest.may_idle)
        return Exit.NOTHING_RAN if self.idle or nothing_ran or self.ledger.tally.too_large else Exit.PASSED

    @property
    def title(self) -> str:
        if self.ledger.tally.bad or self.stale:
            return "Failed"
        if self.exit:
            return "Incomplete"
        return "Partial" if self.partial else "Passed"

    @property
    def label(self) -> str:
        """Follows the title wherever that is not about the whole selection."""
        words = [] if self.scope is Scope.SELECTION else list(_shards_and_cells(self.manifest.parts or ()))
        if reused := self.ledger.tally.reused.total():
            words.append(f"{reused:,} of {count(self.ledger.tally.total, 'case')} reused")
        if self.partial and self.scope is Scope.RERUN:
            words.append("a partial run: only the last failures, not the whole matrix")
        return sample_note(self.manifest.sample) + "".join(f" ({each})" for each in (*words, *self.caveats))

    @property
    def caveats(self) -> list[str]:
        """For the targets whose emulation no card has confirmed."""
        emulated = [target for target, place in self.manifest.devices.items() if EMULATOR in place]
        return [
            f"our {target} is {CARDS[target].caveat}"
            for target in emulated
            if target in CARDS and CARDS[target].caveat
        ]

    @property
    def objections(self) -> list[str]:
        """What fails the verdict, beside the cases that failed or did not run."""
        sentences = [
            *self.gaps,
            *(f"STALE known fault, which matches no failure: {fault}" for fault in self.stale),
        ]
        if idle := self.idle:
            sentences.append(f"{count(len(idle), 'instance')} ran no case, such as {idle[0]}")
        if too_large := self.ledger.tally.too_large:
            sentences.append(
                f"{count(too_large, 'case')} asked for, and too large for this machine or the budget"
            )
        return sentences

    def stamp(self, manifest: Manifest) -> Manifest:
        """That of one of its folders, as the run has ended."""
        if not manifest.devices:  # remote workers chose their own
            places = self.manifest.devices
            kinds = {t: " and ".join(sorted(set(map(device_kind, places[t].split(" and "))))) for t in places}
            manifest = replace(manifest, devices=places, device_kinds=kinds)
        return replace(manifest, exit=self.exit)


def judge(
    runs: Sequence[StoredRun],
    scope: Scope,
    *,
    unread: Sequence[str] = (),
    more_to_come: bool = False,
    copy: Callable[[str], object] | None = None,
) -> Verdict:
    """Raises UsageError if the runs do not belong together.

    `unread` has a sentence for each folder that could not be read. With `more_to_come`, other targets may yet
    match a known fault. `copy` gets each line of results that counts.
    """
    joined = join_manifests(runs)
    ledger = Ledger(joined)
    read = [(run, ledger.read(run.folder, copy)) for run in runs]
    unread = [*unread, *_other_files(read)]
    parts = [part for run, answers in read for part in _parts(run, answers, scope)]
    if unread and not find_gaps(parts):
        # No missing shard stands for these, so a later merge of the merge has to be told.
        parts[0], unread = replace(parts[0], gaps=unread), []
    planned: Counter[str] = Counter()
    devices: dict[str, set[str]] = defaultdict(set)
    for identifier, row in ledger.rows.items():
        target = identifier.partition("@")[2]
        planned[target] += len(row.cases)
        devices[target] |= row.devices
    selected = Counter({target: size.cases for target, size in joined.selection.items()})
    if scope is Scope.SELECTION:
        gaps = [*find_gaps(parts), *unread] or list(_miscounts(planned, selected))
    else:
        gaps = [*(gap for part in parts for gap in part.gaps), *unread]
    # Only a run of everything can tell that a known fault is gone.
    complete = joined.whole and ledger.tally.total == selected.total() and not gaps and not more_to_come
    unjudged = ledger.known_faults.not_applicable if complete else []
    places = {target: " and ".join(sorted(names)) for target, names in devices.items() if names}
    return Verdict(
        manifest=replace(joined, devices=places, parts=parts),
        ledger=ledger,
        scope=scope,
        planned=selected if scope is Scope.SELECTION else planned,
        gaps=gaps,
        stale=ledger.known_faults.stale if complete else [],
        notes=[
            *joined.notes,
            *(
                f"{count(times, 'pass', 'passes')} reused from {run}, and not run again"
                for run, times in ledger.tally.reused.items()
            ),
            *(f"no case of this run could show the known fault {fault}" for fault in unjudged),
        ],
    )


def _other_files(read: Sequence[tuple[StoredRun, Answers]]) -> Iterator[str]:
    """Within one run a file may change, as where a test writes its own kernels."""
    firsts: dict[str, tuple[StoredRun, set[str]]] = {}
    for run, answers in read:
        for name, digests in answers.files.items():
            first, theirs = firsts.setdefault(name, (run, digests))
            if theirs.isdisjoint(digests):
                yield f"{run.folder} ran another {name} than {first.folder}."


def _parts(run: StoredRun, answers: Answers, scope: Scope) -> list[Part]:
    first, *others = parts_of(run)
    name = f"the merge in {run.folder}" if run.manifest.parts else f"{first.name} in {run.folder}"
    # An earlier merge has already named what its parts lacked.
    missing = max(0, answers.planned - answers.answered - sum(part.missing for part in (first, *others)))
    faults = list(_shortfalls(run.manifest, answers, missing)) if scope is Scope.SELECTION else []
    for kind, times in answers.extra.items():
        faults.append(
            f"has {count(times, 'result')} {_EXTRAS[kind]}, first on line {answers.first_line[kind]:,}"
        )
    gaps = [*first.gaps, *(f"{name} {fault}." for fault in faults)]
    return [replace(first, missing=first.missing + missing, gaps=gaps), *others]


def _shortfalls(manifest: Manifest, answers: Answers, missing: int) -> Iterator[str]:
    lack = f"no result for {missing:,} of its {count(answers.planned, 'case')}"
    if missing and manifest.options.get("failed") and manifest.exit is not None:
        yield f"holds a rerun of failures, and has {lack}"
    elif missing:
        yield f"is cut off: {lack}"
    elif manifest.exit is None:
        yield "is cut off: it did not finish"
    if manifest.sample == FAILURES_ONLY and not manifest.parts:
        yield "holds only the failures of an earlier run"


def _miscounts(planned: Counter[str], selected: Counter[str]) -> Iterator[str]:
    for target, cases in selected.items():
        if planned[target] != cases:
            yield (
                f"the shards of {target} hold {planned[target]:,} of its {count(cases, 'case')}. "
                "Were they split by different --durations?"
            )


def _shards_and_cells(parts: Sequence[Part]) -> Iterator[str]:
    yield from dict.fromkeys("shard {}/{}".format(*part.shard) for part in parts if part.shard[1] > 1)
    ran = [part.cell for part in parts if part.cell]
    cells = {(*part.targets, cell) for part in parts if part.cell for cell in part.cells}
    if len(ran) < len(cells):
        yield (
            f"only the cell {ran[0]}, of {len(cells):,}"
            if len(ran) == 1
            else f"only {len(ran):,} of {len(cells):,} cells"
        )
