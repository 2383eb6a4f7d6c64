"""bench, tune and doctor. The HIP test library's clock stands in for a GPU's."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

import kernelmatrix
from kernelmatrix import Dispatcher, Registry
from kernelmatrix._bench import charts, timer
from kernelmatrix._bench.profiler import Measurement
from kernelmatrix._build.builder import build_one
from kernelmatrix._device.gpus.gpu import VENDORS, gpus_of
from kernelmatrix._device.gpus.hip import open_hip
from kernelmatrix._dispatch import pool as api
from kernelmatrix._dispatch import tuning
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Status
from kernelmatrix._ops.pool.problem import PoolProblem
from support import hip_cards
from support.cli import MAX, SMOKE
from support.devices import MISBEHAVING
from support.pool_kernels import named

PROBLEM = "n2_c8_i6x6_k2_s2"
COPIES = "--operation", MISBEHAVING, "--only", "*none", "--only", "*aligned"


@pytest.fixture(autouse=True)
def table(monkeypatch, tmp_path):
    monkeypatch.setattr(tuning, "cache_root", lambda: tmp_path)
    monkeypatch.setattr(timer, "_EVICTED_BYTES", 1 << 14)
    monkeypatch.setattr(api, "_choices", {})
    monkeypatch.setattr(api, "_calls", {})
    monkeypatch.setattr(api, "_table", tuning.TuningTable)
    return tmp_path / "tuning.json"


@pytest.fixture
def gpu(monkeypatch):
    with hip_cards.installed(monkeypatch) as cards:
        yield cards[0]


def kernel(identifier=f"{MAX}@gfx942"):
    registry = Registry()
    registry.register_kernel(identifier)
    return registry.lookup(identifier)


def rows(folder):
    return json.loads((folder / "bench.json").read_text())["rows"]


def test_bench_on_the_emulator_gives_counts_and_no_time(cli, tmp_path):
    options = (
        "--config",
        SMOKE,
        "--only",
        MAX,
        "--problem",
        PROBLEM,
        "--device",
        "emulator",
        "--out",
        tmp_path,
    )
    assert "counts, not times" in cli("bench", *options)
    (row,) = rows(tmp_path)
    assert row["instruction_count"] > 0 and row["load_transaction_count"] >= 2 * 6 * 6 * 8 * 2 / 64
    assert (row["microseconds"], row["gb_per_second"], row["bytes"]) == (None, None, 576 * 2 + 144 * 6)
    assert f"{row['instruction_count']:,} instructions" in (tmp_path / "bench.svg").read_text()


def test_bench_never_times_an_instance_that_fails_any_problem(cli, tmp_path, gpu):
    printed = cli("bench", *COPIES, "--out", tmp_path, expect=1)
    found = {(row["instance"][15:], row["problem"]): row for row in rows(tmp_path)}
    assert "not measured: the instance fails n=65,off=3" in printed
    assert [key for key, row in found.items() if row["microseconds"]] == [
        ("none", "n=100,off=0"),
        ("none", "n=65,off=3"),
    ]
    assert sum("aligned" in symbol for _, symbol, _ in hip_cards.launches) == 2
    good = found["none", "n=100,off=0"]
    assert good["gb_per_second"] == pytest.approx(800 / good["microseconds"] / 1e3, rel=0.02)
    assert good["floor_ratio"] == pytest.approx(good["microseconds"], rel=0.02)
    with (tmp_path / "bench.csv").open(newline="") as file:
        assert [row["status"] for row in csv.DictReader(file)] == [row["status"] for row in rows(tmp_path)]
    assert "x floor" in "".join(ElementTree.parse(tmp_path / "bench.svg").getroot().itertext())


def test_bench_ends_with_a_report_when_a_fault_takes_the_gpu(cli, tmp_path, gpu):
    cli("bench", *COPIES, "--only", "*wild", "--out", tmp_path, expect=1)
    assert {row["status"] for row in rows(tmp_path)} == {"failed", "error"}


def test_the_timer_evicts_before_each_launch_and_outside_the_events(gpu):
    evictions = []
    own_stream = 2  # hipStreamPerThread
    with timer.open_timer(gpu, stream=own_stream) as clock:
        assert clock.time(lambda: evictions.append(len(hip_cards.launches))) == pytest.approx(
            1e-6
        )  # the least
    assert evictions == list(range(1, 29))
    assert {(symbol[3:8], stream) for _, symbol, stream in hip_cards.launches} == {("evict", own_stream)}
    assert not hip_cards.memory


def test_text_stays_text_in_the_spreadsheet_and_the_plot(tmp_path):
    case = Case(kernel(), PoolProblem.parse(PROBLEM), ())
    good = Measurement(case=case, device="=A1<b>&", status=Status.PASSED, nbytes=8, seconds=2e-6, floor=1e-6)
    charts.write_files(
        [good, Measurement(case=case, device="-", status=Status.ERROR, reason=' @x,"\n')], tmp_path
    )
    with (tmp_path / "bench.csv").open(newline="") as file:
        assert [(row["device"], row["reason"]) for row in csv.DictReader(file)] == [
            ("'=A1<b>&", ""),
            ("'-", "' @x,\"\n"),
        ]
    assert "=A1<b>&" in "".join(ElementTree.parse(tmp_path / "bench.svg").getroot().itertext())


def test_tune_refuses_the_emulator(cli, table, monkeypatch):
    with hip_cards.installed(monkeypatch, "gfx90a"):
        assert "counts are not times" in cli("tune", "--config", SMOKE, expect=4)
    assert not table.exists()


def test_the_dispatcher_and_pool_follow_the_table(cli, table, gpu):
    printed = cli("tune", "--config", SMOKE, "--only", MAX, "--problem", PROBLEM, "-j", 1)
    assert "1 winner stored" in printed
    timed = [line.split() for line in printed.splitlines() if "  pool_" in line]
    ratios, names = [float(words[3].replace(",", "")) for words in timed], [words[4] for words in timed]
    assert ratios == sorted(ratios) and ratios[0] < ratios[-1] and MAX in names
    registry = Registry()
    for name in reversed(names):
        registry.register_kernel(f"{name}@gfx942")
    dispatcher = Dispatcher(registry, "tuned")
    assert (
        dispatcher.explain(PROBLEM)[f"{names[0]}@gfx942"]
        == "chosen: the fastest of those tuned on the Test card"
    )

    # The heuristic would never take this one, so only the table can have chosen it.
    tuning.TuningTable().store([(gpu.name, PoolProblem.parse(PROBLEM), [kernel()])])
    assert dispatcher.select_kernel(PROBLEM).name == MAX
    kernelmatrix.pool(np.ones((2, 6, 6, 8), np.float16), window=2, return_index=True)
    assert hip_cards.launches[-1][1] == build_one(named(MAX)).kernels[0].symbol


def test_a_ranking_holds_for_its_device_problem_and_source_only(tmp_path):
    for suffix in (".py", ".hip"):
        shutil.copy(MISBEHAVING.with_suffix(suffix), tmp_path)
    registry = Registry()
    registry.register_config(operation=tmp_path / MISBEHAVING.name, only="*none")
    (copy,) = registry
    small, large = copy.operation.problems
    tuning.TuningTable().store([("card", small, [copy])])
    table = tuning.TuningTable()
    assert table.ranking("card", copy, small) == [copy.name]
    assert table.ranking("other card", copy, small) == table.ranking("card", copy, large) == []

    copy.operation.source.write_text(copy.operation.source.read_text().replace("x[5]", "x[6]"))
    table = tuning.TuningTable()
    assert table.ranking("card", copy, small) == []
    table.store([("card", large, [copy])])
    assert (table.ranking("card", copy, small), table.ranking("card", copy, large)) == ([], [copy.name])


def test_tunes_in_parallel_lose_nothing(monkeypatch):
    monkeypatch.setattr(tuning, "source_digest", lambda *_: "same")
    problems = [PoolProblem.parse(f"n{n}_c1_i2x2_k2") for n in range(12)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda p: tuning.TuningTable().store([("card", p, [kernel()])]), problems))
    assert all(tuning.TuningTable().ranking("card", kernel(), problem) for problem in problems)


@pytest.mark.parametrize("text", ['{"format": 2, "sources": {}}', '{"format": 1, "sou', "[]"])
def test_a_table_that_cannot_be_read_is_named_and_kept(cli, table, gpu, text):
    table.write_text(text)
    with pytest.warns(UserWarning, match="untuned.*tuning.json"):
        assert tuning.TuningTable().ranking(gpu.name, kernel(), PoolProblem.parse(PROBLEM)) == []
    assert "tuning.json" in cli("tune", "--config", SMOKE, expect=2)
    assert table.read_text() == text


def test_doctor_shows_where_each_target_runs(cli, gpu):
    printed = cli("doctor")
    assert f"AMD GPU 0: Test card, {hip_cards.MI300}, HIP 6.4" in printed
    places = [line.partition(":")[2].split()[1] for line in printed.splitlines() if "runs on" in line]
    assert places == ["emulator", "Test", *["emulator"] * 5, "sm90"]


def test_doctor_fails_for_a_broken_driver(cli, gpu, monkeypatch):
    monkeypatch.setenv("HIP_CARDS_BROKEN", "1")
    monkeypatch.setitem(VENDORS, "amd", open_hip)
    monkeypatch.setattr("kernelmatrix._device.gpus.hip._libraries", lambda: [None])  # any library that loads
    monkeypatch.setattr("kernelmatrix._device.gpus.hip.Hip", lambda _: hip_cards.Cards(hip_cards.MI300))
    gpus_of.cache_clear()
    assert "AMD GPU: BROKEN" in cli("doctor", expect=4)
