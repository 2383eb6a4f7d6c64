"""Random programs give the same results on the emulator as on the host, and raise no sanitizer report."""

import pytest
from proofs.dialects import EVERY_TARGET, named
from proofs.programs import FULL, QUICK, run_programs
from proofs.tools import report

from support.cdna import RDNA


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_random_programs_agree_with_the_host(target, full, once):
    problems, executed = once(run_programs, FULL if full else QUICK, target)
    report(problems)
    wanted = {"s_and_saveexec_b64", "ds_read_b32", "v_div_fixup_f32", "v_cvt_f16_f32"}
    wanted.add("s_barrier_wait" if target == "gfx1201" else "s_barrier")
    if target in RDNA:
        wanted |= {"s_and_saveexec_b32", "v_dual_mov_b32"}
    assert {named(opcode, target) for opcode in wanted} <= executed


def test_flushed_denormals_do_not_pass_for_the_hosts_arithmetic():
    problems, _ = run_programs(range(10, 20), "gfx942", "-fgpu-flush-denormals-to-zero")
    assert any("hashes differ" in problem for problem in problems)
