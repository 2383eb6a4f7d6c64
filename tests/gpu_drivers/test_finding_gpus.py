import ctypes.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kernelmatrix._base.errors import Missing, UsageError
from kernelmatrix._device.context import open_context
from kernelmatrix._device.gpus import gpu, hip
from kernelmatrix._model.targets import TARGETS
from support import hip_cards
from support.cli import MAX, SMOKE, kernelmatrix


def test_the_real_hip_runtime_has_every_function_and_reports_no_device():
    name = ctypes.util.find_library("amdhip64")
    if not name or Path("/dev/kfd").exists():
        pytest.skip("needs libamdhip64 and no AMD GPU")
    code = f"import ctypes, kernelmatrix._device.gpus.hip as h; print(h.Hip(ctypes.CDLL({name!r})).cards, h.open_hip())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[] None\n", "")


def test_cards_match_by_architecture_whatever_their_features(monkeypatch):
    with hip_cards.installed(monkeypatch, f"gfx90a:xnack+,{hip_cards.MI300},gfx942") as cards:
        assert (cards[0].driver.real_card.arch, ctypes.sizeof(hip._Properties)) == (hip_cards.MI300, 792)
        assert (cards[1].card.arch, cards[1].driver.version) == (hip_cards.MI300, "HIP 6.4")
        assert [open_context(TARGETS["gfx942"], worker=n).gpu.card.ordinal for n in range(3)] == [1, 2, 1]
        assert open_context(TARGETS["gfx90a"]).gpu.card.ordinal == 0
        assert open_context(TARGETS["gfx950"]).name == "emulator"
        with pytest.raises(Missing, match="no gfx950 GPU"):
            open_context(TARGETS["gfx950"], "gpu")


@pytest.fixture
def kernel_lists(monkeypatch, tmp_path):
    def lists(version):
        (tmp_path / "1").mkdir()
        (tmp_path / "1" / "properties").write_text(
            f"simd_count 416\ngfx_target_version {version}\nvendor_id 4098\n"
        )
        monkeypatch.setattr(hip, "_KFD", tmp_path)
        monkeypatch.setattr(hip, "_TOPOLOGY", tmp_path)
        monkeypatch.setattr(hip, "_libraries", lambda: [str(tmp_path / "absent.so")])
        for name in hip._HIDING:
            monkeypatch.delenv(name, raising=False)

    return lists


def test_a_card_without_its_runtime_is_missing_unless_the_user_hid_it(kernel_lists, monkeypatch):
    kernel_lists(90010)
    with pytest.raises(Missing, match=r"has a gfx90a GPU, but libamdhip64\.so does not load"):
        hip.open_hip()
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "")
    assert hip.open_hip() is None


@pytest.mark.parametrize("version", [110003, 110000, 120001])
def test_a_radeon_without_rocm_leaves_the_emulator_usable(kernel_lists, version):
    kernel_lists(version)
    assert hip.open_hip() is None


def test_a_broken_nvidia_driver_stops_sm90_and_not_the_emulator(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs cc")
    source = "int cuInit(unsigned flags) { return 803; }"
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=source, text=True, check=True
    )
    options = "test", "--config", SMOKE, "--only", MAX, "--problem", "n1_c2_i4x4_k2", "-j", 1
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    done = kernelmatrix(*options, "--target", "sm90", cwd=tmp_path, env=env, expect=4)
    assert "NVIDIA's driver is installed, but" in done.stderr
    assert "1 passed" in kernelmatrix(*options, "--target", "gfx942", cwd=tmp_path, env=env).stdout


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan"])
def test_a_bad_time_limit_is_named(monkeypatch, text):
    monkeypatch.setenv("KERNELMATRIX_GPU_TIMEOUT", text)
    with pytest.raises(UsageError, match="KERNELMATRIX_GPU_TIMEOUT"):
        gpu._timeout_setting()
