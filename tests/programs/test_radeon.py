"""Programs and bundles for the Radeon targets, whose kernels have waves of 32 or of 64."""

import pytest

from kernelmatrix._code.files import images_for
from kernelmatrix.operation import CodeObject
from support.programs import SOURCES, built, hip_program, hipcc, run

TARGETS = "gfx1100", "gfx1201"


def in_waves_of_64():
    source, targets = SOURCES / "wide.hip", ("gfx11-generic", "gfx12-generic")
    flags = "-mwavefrontsize64", "-nogpuinc", "-mcode-object-version=6"
    return built("wide.co", [*hipcc(*targets), "--cuda-device-only", "-O2", *flags, source], [source])


@pytest.mark.parametrize("target", TARGETS)
def test_the_card_has_32_lanes_and_a_kernel_has_its_own(target):
    program = hip_program("waves", targets=TARGETS)
    done = run(program, target, in_waves_of_64(), options=["--target", target])
    assert done.stdout == "3 workgroups\n"
    assert done.stderr == f"kernelmatrix: Passed: 3 launches of 2 kernels ran on the emulator for {target}\n"


@pytest.mark.parametrize(("target", "family"), [("gfx1100", "gfx11-generic"), ("gfx1201", "gfx12-generic")])
def test_a_file_gives_each_target_its_own_code(target, family):
    for path, processor in (hip_program("waves", targets=TARGETS), target), (in_waves_of_64(), family):
        code = CodeObject.from_file(path, "look")
        assert [image.processor for image in images_for(target, code.image)] == [processor]
