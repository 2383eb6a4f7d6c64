"""The results as JUnit XML. What did not run is an error there, so that no viewer shows it green."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kernelmatrix._base.words import count
from kernelmatrix._model.results import Result, Status
from kernelmatrix._results.folder import read_results
from kernelmatrix._results.ledger import NOT_RUN
from kernelmatrix._results.report import Report

#: Past this many cases a test stands for an instance, as CI services refuse very large files.
MAX_CASES = 50_000

_TAGS = {
    Status.FAILED: "failure",
    Status.ERROR: "error",
    NOT_RUN: "error",
    Status.UNSUPPORTED: "skipped",
    Status.XFAILED: "skipped",
}
#: XML 1.0 cannot hold these even escaped. Compilers' colour codes have one.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(report: Report) -> str:
    label = report.verdict.label
    by_case = report.tally.total + report.verdict.not_run <= MAX_CASES
    tests: dict[str, list[Element]] = {target: [] for target in report.manifest.selection}
    for identifier, test in _cases(report) if by_case else _instances(report):
        tests[identifier.partition("@")[2]].append(test)
    root = Element("testsuites", name=f"kernelmatrix{label}")
    for target, found in tests.items():
        _suite(root, f"{target} on {report.place(target)}{label}", found)
    if objections := report.verdict.objections:
        _suite(root, "merge", [_test("merge", text, 0, Status.ERROR, text) for text in objections])
    _count(root)
    indent(root)
    return _FORBIDDEN.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')


def _cases(report: Report) -> Iterator[tuple[str, Element]]:
    for result in chain.from_iterable(map(read_results, report.folders)):
        name = result.identifier
        yield name, _test(name, result.problem, result.seconds, result.status, *_texts(result))
    for name, row in report.rows.items():
        for problem, status in row.cases.items():
            if not status:
                yield name, _test(name, problem, 0, NOT_RUN, "It was planned, and has no result.")


def _instances(report: Report) -> Iterator[tuple[str, Element]]:
    for name, row in report.rows.items():
        state = row.state
        texts = _texts(row.worst) if row.worst and row.worst.status is state else (state,)
        yield name, _test(name, f"all {count(len(row.cases), 'case')}", row.seconds, state, *texts)


def _texts(result: Result) -> tuple[str, str]:
    reason = result.reason or ""
    where = f"{result.problem} on {result.input}, device: {result.device}"
    return reason.partition("\n")[0], f"{where}\n{reason}\nrepeat: {result.repro}"


def _test(classname: str, name: str, seconds: float, state: str, message: str, body: str = "") -> Element:
    test = Element("testcase", classname=classname, name=name, time=f"{seconds:.5f}")
    if tag := _TAGS.get(state):
        SubElement(test, tag, type=str(state), message=str(message)).text = body
    return test


def _suite(root: Element, name: str, tests: list[Element]) -> None:
    suite = SubElement(root, "testsuite", name=name)
    suite.extend(tests)
    _count(suite)


def _count(parent: Element) -> None:
    tags = Counter(element.tag for element in parent.iter())
    names = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    parent.attrib |= {name: str(tags[tag]) for name, tag in names.items()}
    parent.set("time", f"{sum(float(test.attrib['time']) for test in parent.iter('testcase')):.3f}")
