"""Random programs give the same results on the emulator as on the host, and raise no sanitizer report."""

import pytest
from proofs.programs import FULL, QUICK, run_programs
from proofs.tools import report

from support.cdna import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_random_programs_agree_with_the_host(target, full):
    problems, executed = run_programs(FULL if full else QUICK, target)
    report(problems)
    assert {"s_and_saveexec_b64", "s_barrier", "ds_read_b32", "v_div_fixup_f32", "v_cvt_f16_f32"} <= executed


def test_flushed_denormals_do_not_pass_for_the_hosts_arithmetic():
    problems, _ = run_programs(range(10, 20), "gfx942", "-fgpu-flush-denormals-to-zero")
    assert any("hashes differ" in problem for problem in problems)
