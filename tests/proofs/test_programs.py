"""Random programs give the same results on the emulator as on the host, and raise no sanitizer report."""

import pytest
from proofs.dialects import CDNA5, EVERY_TARGET, named
from proofs.programs import FULL, QUICK, run_programs
from proofs.tools import report

from support.cdna import HEIRS, TARGETS


@pytest.mark.parametrize("target", [*EVERY_TARGET, *HEIRS])
def test_random_programs_agree_with_the_host(target, full, once):
    problems, executed = once(run_programs, FULL if full else QUICK, target)
    report(problems)
    wanted = {"s_and_saveexec_b64"} if target not in CDNA5 else set()
    wanted |= {"ds_read_b32", "v_div_fixup_f32", "v_cvt_f16_f32"}
    wanted.add("s_barrier_wait" if target.startswith("gfx12") else "s_barrier")
    if target not in TARGETS:
        wanted |= {"s_and_saveexec_b32", "v_dual_mov_b32"}
    assert {named(opcode, target) for opcode in wanted} <= executed


def test_flushed_denormals_do_not_pass_for_the_hosts_arithmetic():
    problems, _ = run_programs(range(10, 20), "gfx942", "-fgpu-flush-denormals-to-zero")
    assert any("hashes differ" in problem for problem in problems)
