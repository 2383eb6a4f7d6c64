"""`kernelmatrix run`: its start-up, the cost of a launch, its memory, and many streams."""

import subprocess
import sys
import tempfile
from pathlib import Path

from kernelmatrix._base.paths import cache_root
from matrix import measure

RUN = [str(Path(sys.executable).with_name("kernelmatrix")), "run", "--"]
LAUNCHES, TOUCHED_MIB = 20_000, 512


def compile_program(name: str, folder: Path) -> str:
    from kernelmatrix._rocm.folder import complete_rocm

    source, program = Path(__file__).with_name(f"{name}.hip"), folder / name
    subprocess.run([complete_rocm() / "bin/hipcc", "-O2", "-w", source, "-o", program], check=True)
    return str(program)


def best(command: list[object], times: int) -> tuple[float, ...]:
    """The least wall seconds, CPU seconds and MiB."""
    figures = [measure(list(map(str, command)), cache_root()) for _ in range(times)]
    return tuple(map(min, zip(*figures, strict=True)))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        probe = [*RUN, compile_program("probe", Path(folder))]
        start, _, idle = best([*probe, 1, 1, 0], 10)
        python = best([sys.executable, "-c", "pass"], 10)[0]
        print(f"a program with one launch: {start:.2f} s; Python alone starts in {python:.2f} s")
        for allocations in 1, 1000:
            each = (best([*probe, LAUNCHES, allocations, 0], 3)[0] - start) / LAUNCHES
            print(f"an empty launch with {allocations:,} live allocations: {each * 1e6:.0f} us")
        held = best([*probe, 1, 1, TOUCHED_MIB], 1)[2]
        print(
            f"kernels touch {TOUCHED_MIB} MiB of a 64 GiB allocation: {held:.0f} MiB held, {idle:.0f} with none"
        )
        streams = [*RUN, compile_program("streams", Path(folder))]
        for launches, count in (10_000, 8), (100_000, 8), (100_000, 0):
            seconds, _, held = best([*streams, launches, count], 3)
            print(
                f"{launches:,} launches on {count or 'no'} streams: {seconds - start:.2f} s, {held:.0f} MiB"
            )


if __name__ == "__main__":
    main()
