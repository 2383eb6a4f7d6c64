"""Streams under `kernelmatrix run`. Each program of streams.hip is right, and most have a faulty twin."""

import re

import pytest

from support.programs import SOURCES, hip_program, run

RACES = (
    "two_kernels halves null_stream_set late_stream constant early_read refill managed_counter registered "
    "file_into_staging allocated_elsewhere freed_early graph_branches threads behind_a_sleep behind_a_doze"
)
UNSET = "host_fills_pinned host_fills_managed host_fills_device host_fills_much uploads_what_is_unset"
DEADLOCKS = "host_releases stream_releases left_waiting value callback_waits"
FAULTS = {
    name: check
    for check, names in {"stream-race": RACES, "uninitialised": UNSET, "endless-loop": DEADLOCKS}.items()
    for name in names.split()
}
ONLY_RIGHT = [
    "ping_pong",
    "host_polls",
    "thread_releases",
    "callback_tells",
    "pageable_source",
    "own_handler",
    "only_variables",
    "graph_parts",
]


def streams(*flags):
    return hip_program(
        "streams", "variables", flags=["-g", "-pthread", *flags], targets=("gfx942", "gfx1100")
    )


def line(name):
    lines = (SOURCES / "streams.hip").read_text().splitlines()
    return f"streams.hip:{next(n for n, text in enumerate(lines, 1) if text.endswith(f'// {name}'))}"


def checks(text):
    return set(re.findall(r"(?m)^kernelmatrix: (?:warning: )?([a-z-]+): ", text))


def details(text):
    return dict(re.findall(r"(?m)^  ([a-z ]+): (.*)", text))


def said(*words, **more):
    done = run(streams(), *words, **more)
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", [*FAULTS, *ONLY_RIGHT, "escapes"])
def test_a_right_program_gets_no_report(name):
    assert checks(said(name)) == set()


@pytest.mark.parametrize("name", ["ping_pong", "host_polls", "stream_releases"])
def test_a_flag_is_known_where_an_atomic_store_looks_plain(name):
    assert checks(said(name, options=["--target", "gfx1100"])) == set()


@pytest.mark.parametrize(("name", "check"), FAULTS.items())
def test_its_twin_gets_one(name, check):
    assert checks(said(name, "faulty", expect=1)) == {check}


def test_a_report_gives_both_sides_and_the_cure():
    found = details(text := said("two_kernels", "faulty", expect=1))
    assert "a kernel in stream 2 reads a byte that a kernel in stream 1 wrote" in text
    assert "hipEventRecord on stream 1 after that, and hipStreamWaitEvent on stream 2 before this" in text
    assert found["source"].endswith(line("twice"))
    assert f"{line('fill')}, global_store_dword" in found["the earlier access"]
    assert found["the earlier kernel"] == "fill(int*, int)"
    assert found["launched by"].endswith(line("second launch"))
    assert found["the earlier call"].endswith(line("first launch"))


def test_a_report_on_the_host_gives_its_line():
    found = details(text := said("early_read", "faulty", expect=1))
    assert "the host reads a byte that a copy in stream 1 wrote" in text
    assert "hipStreamSynchronize on stream 1" in text
    assert re.fullmatch(rf"a load, in early_read\(\) at \S+{line('early read')}", found["called by"])
    assert found["the earlier call"].startswith("hipMemcpyAsync")
    assert found["the earlier call"].endswith(line("download"))


def test_a_known_fault_may_name_either_side(tmp_path):
    for place in line("early read"), line("download"):
        entry = f'{{"faults": [{{"check": "stream-race", "source": "{place}", "reason": "old"}}]}}'
        (tmp_path / "known.json").write_text(entry)
        said("early_read", "faulty", options=["--known-faults", tmp_path / "known.json"])


def test_without_sanitizers_streams_still_wait():
    for name in "host_releases", "value", "two_kernels":
        said(name, *["faulty"] * (name == "two_kernels"), options=["--no-sanitize"])


def test_a_default_stream_for_each_thread_is_no_null_stream():
    program = streams("-fgpu-default-stream=per-thread")
    run(program, "null_stream_set")
    assert "a thread's own stream" in run(program, "null_stream_set", "faulty", expect=1).stderr
    assert checks(run(program, "late_stream", expect=1).stderr) == {"stream-race"}


def test_work_that_escapes_a_capture_warns():
    assert checks(said("escapes", "faulty")) == {"capture-escape"}
    said("escapes", "faulty", options=["--strict"], expect=1)


def test_the_calls_that_each_mode_of_capture_forbids():
    assert run(streams(), "forbidden").stdout.splitlines() == [
        "malloc 900 900 900 0 0 0",
        "free 900 900 900 0 0 0",
        "relaxed_malloc 0 0 0 0 0 0",
        "memset 906 906 906 906 906 906",
        "memcpy 906 906 906 906 906 906",
        "device_sync 900 900 900 900 900 900",
        "own_sync 900 900 900 900 900 900",
        "other_sync 900 900 900 0 0 0",
        "event_query 907 907 907 907 907 907",
    ]
