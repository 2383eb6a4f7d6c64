"""One of Composable Kernel's own test programs, from unchanged source."""

import re
from pathlib import Path

from support.ck import ck_include
from support.downloads import cached
from support.programs import built, hipcc, run

#: What CK's CMake defines for gfx942.
DEFINED = ("ENABLE_FP16", "ENABLE_BF16", "ENABLE_FP32", "ENABLE_INT8", "USE_XDL", "USE_GFX94", "USE_FNUZ_FP8")


def test_its_smfmac_test_passes_with_no_report():
    ck = ck_include().parent

    def configure(folder, _):
        Path(folder, "ck").mkdir()
        Path(folder, "ck/config.h").write_text("".join(f"#define CK_{name} 1\n" for name in DEFINED))

    includes = (
        f"-I{folder}"
        for folder in (cached("ck-config-2", configure), ck / "include", ck / "library/include", ck)
    )
    sources = [
        ck / "test/smfmac_op/smfmac_op_xdl.cpp",
        *(ck / f"library/src/utility/{name}.cpp" for name in ("device_memory", "host_tensor")),
    ]
    flags = "-std=c++20", "-O1", "-w", "-DCK_TIME_KERNEL=0", *includes, "-xhip"
    command = [*hipcc("gfx942"), *flags, *sources, "-lgtest", "-lgtest_main"]
    done = run(built("test_smfmac_op", command, sources))
    assert re.search(r"PASSED +] 4 tests", done.stdout)
    assert done.stderr.endswith("Passed: 4 launches of 4 kernels ran on the emulator for gfx942\n")
