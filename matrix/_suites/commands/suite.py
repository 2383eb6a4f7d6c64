"""An instance is what a library's commands build, and a case is one run of it on one problem."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from glob import escape
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_file
from kernelmatrix._base.documents import refuse
from kernelmatrix._base.errors import NothingSelected, UsageError, one_of, suggest
from kernelmatrix._base.progress import stage
from kernelmatrix._base.words import count
from kernelmatrix._device.record import Record
from kernelmatrix._model.axes import Value
from kernelmatrix._model.findings import PROGRAM_PROBLEM, Finding
from kernelmatrix._model.job import REPRO_FOLDER, Job
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Shrunk, Tested
from kernelmatrix._model.request import Request, words_of
from kernelmatrix._model.results import Planned, Result, instance_name
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS
from kernelmatrix._space.sample import sampled
from kernelmatrix._space.shard import Load, microseconds
from kernelmatrix._suites.base import Code, Receiver, new_manifest, selected
from kernelmatrix._suites.commands.building import Builder, Built, CommandFailed, files_named
from kernelmatrix._suites.commands.description import filled, read_description, text_of
from kernelmatrix._suites.commands.instances import Instance, instances_of
from kernelmatrix._suites.commands.running import Runner
from kernelmatrix._suites.commands.sizes import axes_in, size_for
from kernelmatrix._suites.program.cases import with_other_programs
from kernelmatrix._suites.program.reads import settings_of_programs

_SHOWN_UNBUILT = 50


class Commands:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._suite = suite = read_description(request)
        self.root = suite.folder
        targets = request.targets or suite.targets or [DEFAULT_TARGET]
        known = suite.targets or [name for name in TARGETS if TARGETS[name].vendor == "amd"]
        for target in targets:
            if target not in known:
                raise NothingSelected(
                    f"nothing is selected: {suite.path} is for {one_of(known)}, not for {target}."
                )
        kinds = [instances_of(suite, target) for target in targets]
        every = [instance for taken, _ in kinds for instance in taken]
        self.excluded = self._narrowed([instance for _, excluded in kinds for instance in excluded])
        if not (chosen := self._narrowed(every)):
            hint = suggest(request.only[0], (each.name for each in every[:2000])) if request.only else ""
            why = f"the options leave none of the {count(len(every), 'instance')} of {suite.path}.{hint}"
            raise NothingSelected(f"nothing is selected: {why}")
        self.notes: Sequence[str] = [
            f"--only {glob} selects no instance."
            for glob in request.only
            if not any(_matches(each, glob) for each in chosen)
        ]
        self._instances = {
            f"{each.name}@{each.target}": each
            for each in sampled(chosen, request, lambda each: (each.target, ""))
        }
        self.instances: Mapping[str, InstanceEntry] = {
            identifier: each.entry for identifier, each in self._instances.items()
        }
        self._asked = {text: self._parse_problem(text) for text in request.problem}
        self._sized_by = sorted(
            {name for problem in suite.problems for size in problem.values() for name in axes_in(size)}
        )
        self._problems: dict[tuple[Value, ...], dict[str, Mapping[str, Value]]] = {}
        self._planned = {identifier: self._problems_of(each) for identifier, each in self._instances.items()}
        self._digest_named = cache(self._digest_of_named)
        self._built: dict[str, Built | str] = {}

    def cases(self, instance: str) -> list[Planned]:
        name, _, target = instance.partition("@")
        return [Planned(name, target, problem) for problem in self._planned[instance]]

    def loads(self) -> list[Load]:
        return [
            Load(i, self._instances[i].target, (entry.cell,), microseconds(len(self._planned[i])))
            for i, entry in self.instances.items()
        ]

    def describe(self, job: Job, instances: Sequence[str]) -> Manifest:
        suite, self._job = self._suite, job
        excluded = f"; it excludes {count(len(self.excluded), 'instance')}" if self.excluded else ""
        print(f"testing the suite {suite.name} ({suite.path}), on the emulator{excluded}")
        for note in self.notes:
            print(f"note: {note}")
        named = [
            path
            for command in (*suite.build, suite.run)
            for path in files_named(command, suite.folder, DEFAULT_TARGET)
        ]
        own = [
            suite.path,
            *map(Path, filter(None, [suite.settings["config"]])),
            *(path for path in named if path.is_relative_to(suite.folder)),
        ]
        tested = Tested(
            digest=digest_of(*map(digest_of_file, own)), origin=str(suite.path), kernel="its own kernels"
        )
        selection = selected((instance, self.cases(instance), ()) for instance in self.instances)
        return new_manifest("commands", job.checks, selection, operations={suite.name: tested})

    def digest(self, kept: Sequence[Result], to_do: Sequence[Planned]) -> dict[str, Code]:
        self.build([each.identifier for cases in (kept, to_do) for each in cases], self._job.jobs)
        outdated = with_other_programs(kept, self.root)
        return {
            i: Code(failure=built) if isinstance(built, str) else Code(built.digest, outdated=i in outdated)
            for i, built in self._built.items()
        }

    def basis(self, case: Planned) -> Sequence[str]:
        if not isinstance(built := self._built.get(case.identifier), Built):
            return []
        out = str(built.out)
        words = [word.replace(out, "{out}") for word in self._command_of(case)]
        return [digest_of(built.digest, self._shared_basis, self._digest_named(case.target, *words), *words)]

    @cached_property
    def _shared_basis(self) -> str:
        return repr(
            ([(key, each.pattern) for key, each in self._suite.patterns.items()], settings_of_programs())
        )

    def _digest_of_named(self, target: str, *words: str) -> str:
        named = files_named(words, self.root, target)
        return digest_of(*(digest_of_file(path) for path in named if not path.is_relative_to("/usr")))

    def build(self, instances: Sequence[str], jobs: int) -> Mapping[str, str]:
        """Returns why each that did not build failed."""
        builder, wanted = Builder(self._suite), list(dict.fromkeys(instances))

        def build_one(identifier: str) -> Built | str:
            try:
                return builder.build(self._values(identifier))
            except CommandFailed as error:
                return str(error)

        with stage("building", len(wanted)) as progress, ThreadPoolExecutor(jobs) as pool:
            self._built |= {i: found for i in wanted if (found := builder.cached(self._values(i)))}
            missing = [identifier for identifier in wanted if identifier not in self._built]
            progress.advance(len(wanted) - len(missing))
            try:
                for identifier, built in zip(missing, pool.map(build_one, missing), strict=True):
                    self._built[identifier] = built
                    progress.advance()
            finally:
                pool.shutdown(cancel_futures=True)
        made = [built.is_new for built in self._built.values() if isinstance(built, Built)]
        print(f"built {count(sum(made), 'instance')}; {len(made) - sum(made):,} from the cache", flush=True)
        return {identifier: why for identifier, why in self._built.items() if isinstance(why, str)}

    def run(self, cases: Sequence[Planned], receive: Receiver) -> None:
        checks, by_target = self._job.checks, dict[str, list[Planned]]()
        for identifier in [i for i, built in self._built.items() if isinstance(built, str)][:_SHOWN_UNBUILT]:
            print(f"  does not build: {identifier}")
        for case in cases:
            if not isinstance(why := self._built[case.identifier], str):
                by_target.setdefault(case.target, []).append(case)
            elif not receive(
                case, Record(checks, case).outcome("none", Finding(check="compile", message=why))
            ):
                return
        for target, own in by_target.items():
            runner = Runner(self._suite, target, checks, self._command_of)
            goes_on = runner.run(own, self._job.jobs, receive)
            self.notes = list(dict.fromkeys([*self.notes, *runner.cases.notes]))
            if not goes_on:
                return

    def repeat(self, case: Planned, input_name: str, device: str) -> str:
        problem = [] if case.problem == PROGRAM_PROBLEM else [case.problem]
        request = replace(
            self._request,
            target=[case.target],
            only=[escape(case.instance)],
            problem=problem,
            dtype=(),
            sample=None,
            round=None,
        )
        return request.command(*self._job.checks.arguments(), "--out", REPRO_FOLDER)

    def shrink(self, failures: Sequence[tuple[Result, Finding]]) -> dict[str, Shrunk]:
        """Only the library knows which sizes it takes."""
        return {}

    def _narrowed(self, instances: Sequence[Instance]) -> list[Instance]:
        only, dtypes = self._request.only, words_of(self._request.dtype)
        return [
            each
            for each in instances
            if (not dtypes or each.values.get("dtype") in dtypes)
            and (not only or any(_matches(each, glob) for glob in only))
        ]

    def _problems_of(self, instance: Instance) -> dict[str, Mapping[str, Value]]:
        """By their text."""
        if (key := tuple(instance.values[name] for name in self._sized_by)) not in self._problems:
            own = []
            for number, problem in enumerate(self._suite.problems):
                try:
                    own.append({name: size_for(size, instance.values) for name, size in problem.items()})
                except ValueError as error:
                    raise refuse(
                        self._suite.path, ["problems", number], f"for {instance.name}, {error}."
                    ) from None
            self._problems[key] = {_text_of(problem): problem for problem in own}
        problems = self._problems[key]
        for text in (text for text, asked in self._asked.items() if not asked and text not in problems):
            raise UsageError(
                f'--problem: "{text}" is not a problem of {self._suite.path}, such as {next(iter(problems))}.'
            )
        return {text: problems.get(text, asked) for text, asked in self._asked.items()} or problems

    def _parse_problem(self, text: str) -> Mapping[str, Value]:
        """One that is asked for need not be in the file. Empty if it does not give each size."""
        pairs = [pair.partition("=") for pair in text.split(",")]
        is_whole = sorted(name for name, _, _ in pairs) == sorted(self._suite.problems[0])
        is_plain = all(value for *_, value in pairs) and text == instance_name(text)
        return {name: value for name, _, value in pairs} if is_whole and is_plain else {}

    def _values(self, identifier: str) -> dict[str, Value]:
        instance = self._instances[identifier]
        return {
            **self._suite.settings,
            "instance": instance.name,
            "target": instance.target,
            **instance.values,
        }

    def _command_of(self, case: Planned) -> list[str]:
        built = self._built[case.identifier]
        assert isinstance(built, Built)
        return filled(
            self._suite.run,
            {
                **self._values(case.identifier),
                **self._planned[case.identifier][case.problem],
                "out": str(built.out),
            },
        )


def _matches(instance: Instance, glob: str) -> bool:
    return fnmatchcase(instance.name, glob) or fnmatchcase(f"{instance.name}@{instance.target}", glob)


def _text_of(problem: Mapping[str, Value]) -> str:
    return (
        instance_name(",".join(f"{name}={text_of(value)}" for name, value in problem.items()))
        or PROGRAM_PROBLEM
    )
