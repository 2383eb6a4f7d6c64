"""The three report files."""

from pathlib import Path

from kernelmatrix._coverage.files import write_lcov
from kernelmatrix._paths import write_atomically
from kernelmatrix._report.folder import JUNIT, PAGE, SUMMARY
from kernelmatrix._report.junit import junit_xml
from kernelmatrix._report.page import html_page
from kernelmatrix._report.report import Report
from kernelmatrix._report.summary import markdown_summary


def write_reports(report: Report, folder: Path) -> None:
    for name, render in {JUNIT: junit_xml, SUMMARY: markdown_summary, PAGE: html_page}.items():
        write_atomically(folder / name, render(report).encode(errors="backslashreplace"))
    if report.coverage:
        write_lcov(folder, report.coverage)
