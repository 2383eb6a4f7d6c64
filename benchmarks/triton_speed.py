"""CPU-seconds of Triton's tutorials on the emulator, with every check, beside TRITON_INTERPRET=1.

python benchmarks/triton_speed.py TRITON_CHECKOUT/python/tutorials

Each side runs in a process of its own, one after the other. A time is that of a second call, so compiling is left out.
"""

import ast
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

#: By name: the tutorial's number, the shapes of the inputs, their dtype, and the call.
WORKLOADS: dict[str, tuple[str, list[tuple[int, ...]], str, Callable[..., Any]]] = {
    "vector add, 98,432": ("01", [(98432,)] * 2, "float32", lambda m, x, y: m.add(x, y)),
    "softmax, 1823 x 781": ("02", [(1823, 781)], "float32", lambda m, x: softmax(m, x)),
    "matmul, 512 x 512 x 512": ("03", [(512, 512)] * 2, "float16", lambda m, a, b: m.matmul(a, b)),
    "dropout, 98,432": ("04", [(98432,)], "float32", lambda m, x: m.seeded_dropout(x, 0.5, 123)),
    "layer norm, 1151 x 8192": (
        "05",
        [(1151, 8192), (8192,), (8192,)],
        "float16",
        lambda m, x, w, b: m.layer_norm(x, w.shape, w, b, 1e-5),
    ),
    "attention, 2 x 512 x 64": (
        "06",
        [(1, 2, 512, 64)] * 3,
        "float16",
        lambda m, q, k, v: m.attention(q, k, v, True, 0.5, False),
    ),
}


def softmax(module: Any, x: Any) -> None:
    """The tutorial's own launch asks the compiler for its registers, which the interpreter cannot."""
    rows, columns = x.shape
    module.softmax_kernel[(304,)](
        x.new_empty(x.shape), x, columns, columns, rows, columns, 1024, 2, num_warps=8
    )


def definitions_of(path: Path, folder: Path) -> Any:
    """The tutorial without its own checks and benchmarks, and with the first config of each autotuner."""
    import triton

    def is_kept(node: ast.stmt) -> bool:
        text = ast.unparse(node)
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return not node.name.startswith(("test_", "bench"))
        if isinstance(node, ast.Import | ast.ImportFrom):
            return "tabulate" not in text
        return text.startswith(("configs =", "layer_norm =", "attention =")) or "NUM_STAGES_OPTIONS =" in text

    tree = ast.parse(path.read_text())
    copy = folder / f"tutorial_{path.name[:2]}.py"
    copy.write_text("\n".join(ast.unparse(node) for node in tree.body if is_kept(node)))
    spec = importlib.util.spec_from_file_location(copy.stem, copy)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for tuner in vars(module).values():
        if isinstance(tuner, triton.runtime.Autotuner):
            tuner.configs = tuner.configs[:1]
    return module


def seconds(call: Callable[[], object], repeats: int) -> float:
    call()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return statistics.median(times)


def measure(tutorials: Path, out: Path, *, interpreted: bool) -> None:
    import torch
    import triton

    device = torch.device("cpu") if interpreted else torch.device("cuda", 0)
    if interpreted:  # the tutorials ask which GPU there is
        target = triton.backends.compiler.GPUTarget("hip", "gfx942", 64)
        triton.runtime.driver.set_active(type("Driver", (), {"get_current_target": lambda _: target})())
    found = {}
    for name, (number, shapes, dtype, call) in WORKLOADS.items():
        module = definitions_of(next(tutorials.glob(f"{number}-*.py")), out.parent)
        module.DEVICE = device
        inputs = [torch.randn(shape, device=device, dtype=getattr(torch, dtype)) for shape in shapes]
        found[name] = seconds(lambda: call(module, *inputs), 3)  # noqa: B023
        if number == "01":
            x, y, z = (torch.ones(64, device=device) for _ in range(3))
            small = seconds(lambda: module.add_kernel[(1,)](x, y, z, 64, BLOCK_SIZE=64), 1000)  # noqa: B023
    out.write_text(json.dumps([found, small]))


def test_on_the_emulator() -> None:
    measure(*map(Path, json.loads(os.environ["TRITON_SPEED"])), interpreted=False)


def main() -> None:
    if "TRITON_INTERPRET" in os.environ:
        measure(*map(Path, json.loads(os.environ["TRITON_SPEED"])), interpreted=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "times.json")
        env = os.environ | {"TRITON_SPEED": json.dumps([sys.argv[1], str(out)]), "OMP_NUM_THREADS": "1"}
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--km-target=gfx942", __file__], env=env, check=True
        )
        ours, our_launch = json.loads(out.read_text())
        subprocess.run([sys.executable, __file__], env=env | {"TRITON_INTERPRET": "1"}, check=True)
        theirs, their_launch = json.loads(out.read_text())
    print("| kernel | emulator, ms | interpreter, ms | times as fast |\n|---|--:|--:|--:|")
    for name in WORKLOADS:
        print(
            f"| {name} | {ours[name] * 1e3:.1f} | {theirs[name] * 1e3:.1f} | {theirs[name] / ours[name]:.1f} |"
        )
    print(
        f"| geometric mean | | | {statistics.geometric_mean(theirs[name] / ours[name] for name in ours):.1f} |"
    )
    print(f"| a launch on 64 elements | {our_launch * 1e3:.3f} | {their_launch * 1e3:.3f} | |")


if __name__ == "__main__":
    main()
