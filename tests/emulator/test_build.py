"""The library builds for any CPU. Its cache is tried on a one-line source, with a compiler that copies it."""

import platform
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelmatrix._base import native
from kernelmatrix._base.errors import Missing
from kernelmatrix._device.emulator import build

#: The other tests build for this host's level, and `nox -s asan` with every warning on.
OTHER_LEVELS = [level for level in build._LEVELS if f"-march={level}" not in build._host_flags()[0]]


@pytest.fixture
def source(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    monkeypatch.delenv(build._GIVEN_LIBRARY, raising=False)
    monkeypatch.setattr(build, "_SOURCES", tmp_path / "src")
    path = tmp_path / "src/only.cpp"
    path.write_text("int one() { return 1; }")
    return path


@pytest.fixture
def builds(source, monkeypatch):
    commands = []

    def compiler(command, **_):
        if "-shared" in command:
            commands.append(command)
        command[-1].write_bytes(source.read_bytes())
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", compiler)
    return commands


def test_parallel_callers_share_one_build(tmp_path, builds):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(build.find_library, [tmp_path] * 4))) == 1
    assert len(builds) == 1


def test_a_damaged_library_is_rebuilt(tmp_path, source, builds):
    build.find_library(tmp_path).write_bytes(b"int")
    assert build.find_library(tmp_path).read_bytes() == source.read_bytes()


def test_source_and_cpu_are_in_the_key(tmp_path, source, builds, monkeypatch):
    first = build.find_library(tmp_path)
    source.write_text("int two() { return 2; }")
    second = build.find_library(tmp_path)
    monkeypatch.setattr(build, "_host_flags", lambda: (("-march=another",), ()))
    assert len({first, second, build.find_library(tmp_path)}) == 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are x86-64's")
@pytest.mark.parametrize("level", OTHER_LEVELS)
def test_each_level_builds_without_a_warning(level, tmp_path, monkeypatch):
    monkeypatch.delenv(build._GIVEN_LIBRARY, raising=False)
    monkeypatch.setattr(build, "_cpu_features", lambda: build._LEVELS[level])
    # Warnings and a level's missing features show before the optimiser, which takes most of the time.
    monkeypatch.setattr(native, "FLAGS", ("-Wall", "-Wextra", "-Werror", *native.FLAGS, "-O0"))
    assert f"-march={level}" in build._host_flags()[0]
    assert b"km_run" in build.find_library(tmp_path).read_bytes()


def test_the_compilers_message_is_shown(tmp_path, source):
    source.write_text("#error no good")
    with pytest.raises(Missing, match="no good"):
        build.find_library(tmp_path)


def test_a_cache_that_cannot_be_written(source):
    with pytest.raises(Missing, match="cannot be built in"):
        build.find_library(source)
