"""hiprtc, and the libraries that a program links and the machine lacks."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import built, hipcc, rocm, run

SOURCES = Path(__file__).with_name("sources")
KERNEL = 'extern "C" __global__ void k(int* to) { *to = %s; }'


def compiling(*libraries):
    source = SOURCES / "compiling.cpp"
    return built("compiling", [*hipcc(), "-w", "-O0", "-std=c++20", "-xc++", source, *libraries], [source])


@pytest.mark.parametrize("libraries", [["-lhiprtc"], []], ids=["libhiprtc", "as in HIP 6's own library"])
def test_hiprtc_gives_code_and_names(libraries):
    run(compiling(*libraries), "names")


def test_a_report_names_the_line_of_the_compiled_text():
    said = run(compiling("-lhiprtc"), "overrun", expect=2).stderr
    assert "out-of-bounds" in said and 'a "quoted" name.hip:3' in said


def test_the_log_has_the_compilers_message():
    said = run(compiling("-lhiprtc"), "source", "\n" + KERNEL % "absent", expect=3).stdout
    assert "a \"quoted\" name.hip:2:47: error: use of undeclared identifier 'absent'" in said


def test_the_cache_follows_a_header_on_disk(tmp_path):
    def entries():
        return len(list(rocm().parents[1].glob("kernels/0-*/*.rtc")))

    counts = []
    for value in 1, 2, 1:
        (tmp_path / "value.h").write_text(f'#define VALUE {value}\nconst char* unique = "{tmp_path}";')
        source = '#include "value.h"\n' + KERNEL % "VALUE"
        assert run(compiling("-lhiprtc"), "source", source, cwd=tmp_path).stdout == f"{value}\n"
        counts.append(entries())
    assert counts[0] < counts[1]


def library(folder, name, text, *flags):
    folder.mkdir(exist_ok=True)
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-w",
        "-xc",
        "-",
        "-xnone",
        *flags,
        f"-Wl,-soname,{name}",
        "-o",
        folder / name,
    ]
    subprocess.run(command, input=text, text=True, check=True)
    return folder / name


@pytest.fixture
def user(tmp_path):
    """A library that calls into three of ROCm's, which lie where only its RUNPATH leads."""
    (tmp_path / "versions").write_text("ROCTX_4.1 { global: roctx*; };")
    theirs = [
        library(tmp_path / "real", "libhipblas.so.3", "int hipblasSgemm() { return 11; }"),
        library(tmp_path / "real", "libhiprtc.so.7", "int hiprtcVersion() { return 22; }"),
        library(
            tmp_path / "real",
            "libroctx64.so.4",
            "int roctxMarkA() { return 33; }",
            f"-Wl,--version-script={tmp_path}/versions",
        ),
    ]
    text = """int hipblasSgemm(), hiprtcVersion(), roctxMarkA(); int (*kept)() = roctxMarkA;
        int blas() { return hipblasSgemm(); }
        int rtc() { int a; return hiprtcVersion(&a, &a); } int mark() { return kept(); }"""
    flags = *theirs, f"-Wl,--enable-new-dtags,-rpath,{tmp_path}/real,-z,now"
    return [library(tmp_path, name, text, *flags) for name in ("libone.so", "libother.so")]


def in_python(libraries, calls, expect):
    script = (
        f"import ctypes, sys; one, other = map(ctypes.CDLL, sys.argv[1:]); print('loaded'); print({calls})"
    )
    return run(sys.executable, "-uc", script, *libraries, expect=expect)


def test_real_libraries_are_never_hidden(user):
    assert in_python(user, "one.blas(), one.rtc(), other.mark()", 3).stdout == "loaded\n11 22 33\n"


def test_a_library_that_is_absent_loads_and_a_call_ends_the_run(user, tmp_path):
    program = tmp_path / "program"
    main = 'int blas(), puts(); int main() { puts("started"); return blas(); }'
    subprocess.run(
        ["cc", "-w", "-xc", "-", "-xnone", user[0], f"-Wl,-rpath,{tmp_path}", "-o", program],
        input=main,
        text=True,
        check=True,
    )
    (tmp_path / "real").rename(tmp_path / "gone")
    assert in_python(user, "one.rtc()", 3).stdout == "loaded\n0\n"
    for call, named in (
        ("other.blas()", "hipblasSgemm, and libhipblas.so"),
        ("one.mark()", "roctxMarkA, and libroctx64.so"),
    ):
        done = in_python(user, call, 1)
        assert (
            done.stdout == "loaded\n"
            and f"unsupported-call: the program calls {named} is not installed" in done.stderr
        )
    done = run("sh", "-c", '"$0"; true', program, expect=1)
    assert done.stdout == "started\n" and "hipblasSgemm" in done.stderr


def test_a_library_that_is_only_opened_stays_absent_and_hip_is_ours_by_any_path():
    script = """import ctypes, os
print(ctypes.CDLL(os.environ["ROCM_PATH"] + "/lib/libamdhip64.so").hipInit(0))
print(ctypes.CDLL("libamdhip64.so.5").hipInit(0))
try: ctypes.CDLL("libhipblas.so.3")
except OSError: print("absent")"""
    assert run(sys.executable, "-c", script, expect=3).stdout == "0\n0\nabsent\n"


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    """It is linked against a hipBLASLt that is then out of the loader's reach."""
    folder, source = tmp_path_factory.mktemp("products"), SOURCES / "products.hip"
    names = set(re.findall(r"^int (hipblasLt\w+)", source.read_text(), re.MULTILINE))
    real = library(
        folder / "real", "libhipblaslt.so.0", "".join(f"int {name}() {{ return 9; }}" for name in names)
    )
    subprocess.run([*hipcc(), "-w", "-O1", source, real, "-o", folder / "products"], check=True)
    return folder / "products"


def test_the_host_computes_hipblaslts_product_unless_there_is_a_real_one(products, monkeypatch):
    assert "Passed: 16 launches of 5 kernels" in run(products).stderr
    run(products, "unset")  # which gives NaN
    monkeypatch.setenv("LD_LIBRARY_PATH", str(products.with_name("real")))
    assert "not so: !hipblasLtMatrixLayoutCreate" in run(products, expect=2).stdout


@pytest.mark.parametrize(
    ("mistake", "status", "report"),
    [("overrun", 2, "out-of-bounds"), ("race", 1, "stream-race"), ("epilogue", 1, "unsupported-call")],
)
def test_a_wrong_use_of_that_product_is_reported(products, mistake, status, report):
    said = run(products, mistake, expect=status).stderr
    assert f"{report}: " in said and "hipblasLtMatmul" in said
