"""The runtime answers as HIP does, beyond the everyday calls."""

import pytest

from support.programs import hip_program, run


def answers():
    return hip_program("answers", flags=["-mprintf-kind=buffered"], targets=("gfx942", "gfx1201"))


@pytest.mark.parametrize("part", ["pools", "queries", "stack", "mapping"])
def test_a_right_use_gets_no_report(part):
    assert len([line for line in run(answers(), part).stderr.splitlines() if "so far" not in line]) == 1


@pytest.mark.parametrize(
    ("part", "fault", "said"),
    [
        ("stack", "too_deep", "hipLimitStackSize"),
        ("mapping", "no_access", "out-of-bounds"),
        ("mapping", "past_end", "byte 8192 of memory from hipMemMap"),
        ("mapping", "read_only", "input-written"),
        ("mapping", "unmapped", "freed by hipMemUnmap"),
        ("mapping", "unwritten", "uninitialised"),
        ("mapping", "freed", "bad-free"),
    ],
)
def test_a_wrong_one_is_reported(part, fault, said):
    assert said in run(answers(), part, fault, expect=1).stderr


def test_radeon_has_hips_occupancy_and_its_smid():
    run(answers(), "cooperation", options=["--target=gfx1201"])


def test_printf_into_a_buffer():
    assert run(answers(), "printing").stdout == "lane 0 says this 1.5\nlane 1 says this 1.5\nand 007\n"


def test_with_xnack_kernels_reach_the_hosts_memory_and_allocations_keep_their_bounds():
    run(answers(), "pageable", env={"HSA_XNACK": "1"})
    assert (
        "hipMallocManaged (256 bytes)"
        in run(answers(), "pageable", "over", env={"HSA_XNACK": "1"}, expect=1).stderr
    )
    assert "out-of-bounds" in run(answers(), "pageable", "no_xnack", expect=1).stderr


def test_code_for_xnack_needs_it():
    program = hip_program("faults", targets=["gfx942:xnack+"])
    run(program, "right", env={"HSA_XNACK": "1"})
    assert "Set HSA_XNACK=1" in run(program, "right", expect=None).stderr


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
def test_the_device_can_be_hidden(variable):
    run(answers(), "hidden", env={variable: "-1"}, expect=3)
    run(answers(), "pools", env={variable: "2,3"})
