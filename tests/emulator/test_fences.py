"""Each part of a release and of an acquire, as LLVM's memory model for AMD's cards has them."""

import numpy as np
import pytest

from support.cdna import RDNA, compile_hip, reports

#: The first workgroup, or with -DWAVES the first wave, hands a word to the second.
HAND_OVER = """\
KERNEL k(int* data, int* flags) {
  if (TID % 32) return;
  if ((WAVES ? TID : GROUP) == 0) {
    data[TID % 32] = 1;
    asm volatile(RELEASE ::: "memory");
    __hip_atomic_exchange(flags, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  } else {
    while (!__hip_atomic_load(flags, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {}
    asm volatile(ACQUIRE ::: "memory");
    data[64] = data[TID % 32];
  }
}
"""
WRITE_BACK, WAIT = "buffer_wbl2 sc1", "s_waitcnt vmcnt(0)"
STORES = {"gfx1100": "s_waitcnt_vscnt null, 0", "gfx1201": "s_wait_storecnt 0"}
NEAREST = {"gfx1100": "buffer_gl0_inv", "gfx1201": "global_inv scope:SCOPE_SE"}


def checks(target, release, acquire, *flags, waves=False):
    texts = (f'-D{name}="{text}"' for name, text in (("RELEASE", release), ("ACQUIRE", acquire)))
    image = compile_hip(HAND_OVER, target, *texts, f"-DWAVES={int(waves)}", *flags)
    buffers = [(np.zeros(128, np.int32), "readwrite") for _ in range(2)]
    shape = {"threads": 64} if waves else {"groups": 2, "threads": 1}
    return [each.check for each in reports(image, *buffers, **shape)]


@pytest.mark.parametrize(
    ("target", "release", "acquire", "right"),
    [
        ("gfx942", f"{WRITE_BACK}\\n{WAIT}", "buffer_inv sc1", True),
        ("gfx942", WRITE_BACK, "buffer_inv sc1", False),
        ("gfx942", WAIT, "buffer_inv sc1", False),
        ("gfx942", f"{WRITE_BACK}\\n{WAIT}", "buffer_inv sc0", False),
        ("gfx90a", WAIT, "buffer_wbinvl1_vol", True),
        ("gfx90a", WAIT, "buffer_invl2", False),
        ("gfx1100", STORES["gfx1100"], "buffer_gl1_inv\\nbuffer_gl0_inv", True),
        ("gfx1100", STORES["gfx1100"], "buffer_gl1_inv", False),
        ("gfx1100", STORES["gfx1100"], NEAREST["gfx1100"], False),
        ("gfx1201", STORES["gfx1201"], "global_inv scope:SCOPE_DEV", True),
        ("gfx1201", STORES["gfx1201"], NEAREST["gfx1201"], False),
        ("gfx1201", "", "global_inv scope:SCOPE_DEV", False),
    ],
)
def test_between_workgroups(target, release, acquire, right):
    assert checks(target, release, acquire) == ([] if right else ["missing-fence"])


@pytest.mark.parametrize("target", RDNA)
def test_between_the_two_units_of_a_workgroup(target):
    assert checks(target, STORES[target], NEAREST[target], waves=True) == []
    assert checks(target, "", NEAREST[target], waves=True) == ["missing-fence"]
    assert checks(target, STORES[target], "", waves=True) == ["missing-fence"]
    assert checks(target, STORES[target], "", "-mcumode", waves=True) == []
