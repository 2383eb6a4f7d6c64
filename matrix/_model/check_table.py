"""The one table of checks. `python tools/checks_page.py` writes it into docs/checks.md."""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    #: The case fails.
    FAULT = auto()
    #: The same, and the launch cannot go on.
    STOP = auto()
    #: It proves nothing about the kernel.
    ERROR = auto()
    #: The case did not run. It becomes a finding only where a known fault spells it out.
    SKIP = auto()


class Needs(Enum):
    """What a run must have for the check to fail it."""

    NOTHING = auto()
    GPU = auto()
    #: A GPU shows these only in part, or under another name.
    EMULATOR = auto()
    SANITIZERS = auto()
    #: Without it, the check only warns or is not made.
    STRICT = auto()


class Check(NamedTuple):
    #: These three are Markdown.
    finds: str
    example: str
    cure: str
    kind: Kind = Kind.FAULT
    needs: Needs = Needs.NOTHING
    #: What a report calls the other instruction that took part.
    other: str = "see also"
    #: It is slow to find, so an instance is given up after a few.
    hangs: bool = False


_EARLIER = "the earlier access"
#: Each output has such a check, under its own name: `wrong-y`.
WRONG_OUTPUT = Check(
    "An output differs from the reference", "A sum that drops a tail", "Repeat it with `--pdb`"
)

CHECKS = {
    "out-of-bounds": Check(
        "An access, copy or set leaves its buffer, LDS or scratch, even by one byte",
        "`y[i] = 0` with no `if (i < n)`",
        "Guard the index",
        needs=Needs.EMULATOR,
    ),
    "use-after-free": Check(
        "An access reaches freed memory",
        "A launch after `hipFree(x)`",
        "Free after the last use",
        needs=Needs.EMULATOR,
    ),
    "bad-free": Check(
        "A free of what is not allocated",
        "`hipFree(x + 1)`",
        "Free each allocation once, by its start",
        needs=Needs.EMULATOR,
    ),
    "misaligned-atomic": Check(
        "An atomic's address is no multiple of its size",
        "`atomicAdd` on a packed struct's member",
        "Align it",
        needs=Needs.EMULATOR,
    ),
    "input-written": Check(
        "A write to an input, an argument or a constant",
        "`x[i] *= 2` on a read-only array",
        "Write elsewhere, or declare it an output",
    ),
    "bad-launch": Check(
        "The sizes or arguments do not fit the kernel",
        "2,048 threads in a workgroup",
        "Mend the launch",
        Kind.STOP,
    ),
    "trap": Check(
        "The kernel aborts", "A failed `assert`", "Mend what it asserts", Kind.STOP, Needs.EMULATOR
    ),
    "endless-loop": Check(
        "A wait that nothing can end",
        "Polling for a workgroup that is not resident",
        "Take turns by `atomicAdd(tickets, 1)`",
        Kind.STOP,
        Needs.EMULATOR,
        hangs=True,
    ),
    "gpu-fault": Check(
        "A real GPU's runtime reports a fault",
        "An illegal address",
        "Repeat it on the emulator, for the line",
        Kind.STOP,
        Needs.GPU,
    ),
    "output-unwritten": Check(
        "Nothing wrote a byte of an output",
        "A grid of `n / 256`",
        "Round the grid up",
        needs=Needs.SANITIZERS,
    ),
    "output-race": Check(
        "Two workgroups write one byte of an output",
        "Tiles that overlap",
        "Give each element one writer",
        needs=Needs.SANITIZERS,
        other=_EARLIER,
    ),
    "uninitialised": Check(
        "An unset value reaches an output, an address or a branch",
        "Adding to `torch.empty(n)`",
        "Set it first",
        needs=Needs.SANITIZERS,
        other="first read by",
    ),
    "lds-race": Check(
        "Waves touch one byte of LDS, one writing, in no order",
        "`tile[t] = v; v = tile[127 - t]`",
        "Put `__syncthreads()` between them",
        needs=Needs.SANITIZERS,
        other=_EARLIER,
    ),
    "global-race": Check(
        "The same in global memory",
        "`y[threadIdx.x] += v` in every workgroup",
        "Use atomics, a barrier or a signal",
        needs=Needs.SANITIZERS,
        other=_EARLIER,
    ),
    "stream-race": Check(
        "The same between streams, or with the host",
        "Refilling a buffer during `hipMemcpyAsync`",
        "Add the wait that the report names",
        needs=Needs.SANITIZERS,
        other=_EARLIER,
    ),
    "missing-wait": Check(
        "A load's result is used before its wait",
        "A load in `asm`, with no `s_waitcnt`",
        "Add the wait that the report names",
        needs=Needs.SANITIZERS,
        other="the load",
    ),
    "missing-fence": Check(
        "A signal orders two accesses, but the data may lie in a cache",
        "`part[b] = v; atomicAdd(done, 1)`",
        "Put `__threadfence()` before the signal, and after reading it",
        needs=Needs.SANITIZERS,
        other="the write",
    ),
    "barrier": Check(
        "A live wave never reaches a barrier, or a split barrier is misused",
        "One wave polls a flag that is set after the barrier",
        "Let all waves pass the same barriers",
        needs=Needs.SANITIZERS,
        other="the other barrier",
        hangs=True,
    ),
    "lds-in-flight": Check(
        "An LDS access is still under way at a barrier",
        "A bare `__builtin_amdgcn_s_barrier()`",
        "Use `__syncthreads()`, which waits first",
        needs=Needs.STRICT,
        other=_EARLIER,
    ),
    "skipped-barrier": Check(
        "Threads end before a barrier",
        "`if (i >= n) return;` before one",
        "Guard the work, not the barrier",
        needs=Needs.STRICT,
    ),
    "wait-states": Check(
        "Two instructions lack the idle slots that the hardware needs",
        "An MFMA in `asm`, read at once",
        "Use the builtin, or add `s_nop`",
        needs=Needs.STRICT,
        other="too early",
    ),
    "inactive-lane": Check(
        "A shuffle reads a disabled lane",
        "`__shfl_down(v, 32)` among 40 threads",
        "Use it only where that lane exists",
        needs=Needs.STRICT,
        other="the shuffle",
    ),
    "wave-size": Check(
        "Code assumes 64 lanes in a wave of 32",
        "`__shfl_xor(v, 32)` on RDNA",
        "Start from `warpSize / 2`",
        needs=Needs.STRICT,
        other="the shuffle",
    ),
    "buffer-range": Check(
        "A buffer instruction leaves its descriptor, and gets zeros",
        "Row 100 of 100",
        "Check the index. To disable a lane, add 2**31 to its offset",
        needs=Needs.STRICT,
    ),
    "outside-view": Check(
        "A load leaves its argument's view",
        "Reading past `x[0]` into `x[1]`",
        "Mask it, or pass the whole tensor",
        needs=Needs.STRICT,
    ),
    "same-value": Check(
        "Workgroups store one value in no order",
        "`y[0] = 0` in each",
        "Let one workgroup store it",
        needs=Needs.STRICT,
        other=_EARLIER,
    ),
    "load-beside-atomic": Check(
        "In Triton, a wave loads what another changes atomically",
        "`tl.load(p)`, then `tl.atomic_xchg(p, 1)`",
        "Put `tl.debug_barrier()` between them",
        needs=Needs.STRICT,
        other=_EARLIER,
    ),
    "uninitialised-copy": Check(
        "Unset bytes are copied out",
        "Storing a struct with padding",
        "Set every byte",
        needs=Needs.STRICT,
        other="first read by",
    ),
    "capture-escape": Check(
        "Work runs during a capture, and the graph reads its result",
        "A launch that names no stream",
        "Launch into the capturing stream",
        needs=Needs.STRICT,
        other="the write",
    ),
    "order-unknown": Check(
        "A launch outgrew the race check",
        "Over 8,388,608 signals and fences",
        "Test a smaller problem",
        needs=Needs.STRICT,
    ),
    "refused-launch": Check(
        "HIP refuses a launch. It fails if the program never reads that error",
        "An empty grid",
        "Mend the launch",
        needs=Needs.STRICT,
    ),
    "array-bounds": Check(
        "An index leaves its array. Only `--strict` looks for it",
        "`a[100]` of `__shared__ float a[100]`",
        "Guard the index",
        needs=Needs.STRICT,
    ),
    "configs-differ": Check(
        "An autotuned config's results differ from most others'",
        "A block size that drops the tail",
        "Mend it, or give `--km-uncompared`",
    ),
    "program-failed": Check("A program fails by its own rules", "Exit status 1", "Read its output"),
    "test-failed": Check("A test of pytest fails by itself", "A failed `assert`", "Read its traceback"),
    "timeout": Check(
        "The case outlasted its limit",
        "A very large problem",
        "Shrink it, or raise `--timeout`",
        Kind.ERROR,
        hangs=True,
    ),
    "unfinished": Check("A launch outlived its process", "A daemon thread", "Join the thread", Kind.ERROR),
    "host-memory": Check(
        "The host refused memory", "`ulimit -v`", "Raise the limit, or lower `-j`", Kind.ERROR
    ),
    "host-limit": Check(
        "The host refused something else", "Too many open files", "Raise the limit", Kind.ERROR
    ),
    "compile": Check(
        "The instance does not build", "A `static_assert`", "Mend it, or add a gate rule", Kind.ERROR
    ),
    "exception": Check(
        "The operation's Python raised", "A fault in `reference`", "Mend the line named", Kind.ERROR
    ),
    "worker": Check("A worker died", "Killed for its memory", "Repeat it with `-j 1`", Kind.ERROR),
    "given-up": Check(
        "The instance has hung twice already", "A loop that never ends", "Mend those cases", Kind.ERROR
    ),
    "nothing-checked": Check(
        "No output could be wrong", "An infinite tolerance", "Bound the error", Kind.ERROR
    ),
    "not-started": Check("A test cannot start", "It is not built", "Build it", Kind.ERROR),
    "fixture": Check("A ctest fixture failed", "Its set-up exits 1", "Mend the fixture", Kind.ERROR),
    "no-code": Check(
        "The program has no code for the target",
        "Built for gfx90a alone",
        "Add `--offload-arch`, or change `--target`",
        Kind.ERROR,
    ),
    "unknown-instruction": Check(
        "The target or the emulator lacks an instruction", "An image load", "Run it on a GPU", Kind.ERROR
    ),
    "unsupported-mode": Check(
        "The emulator cannot run an instruction in this state",
        "`ds_read_tr` with lanes disabled",
        "Run it on a GPU",
        Kind.ERROR,
    ),
    "unsupported-call": Check(
        "A function of HIP or of a library is absent",
        "`hipblasSgemm`",
        "Install that library, or leave the test out",
        Kind.ERROR,
    ),
    "bad-code-object": Check("A code object is damaged", "A file cut short", "Build it again", Kind.ERROR),
    "bad-host-call": Check(
        "A kernel calls the host for more than `printf` or `malloc`",
        "A host call of its own",
        "Run it on a GPU",
        Kind.ERROR,
    ),
    "no-kernel": Check(
        "A test launched nothing", "A test of HIP's API", "Accept it as a known fault", Kind.SKIP
    ),
    "skipped": Check("A test skipped itself", "It wants another GPU", "Change `--target`", Kind.SKIP),
    "too-large": Check(
        "The case outgrew the machine or `--budget`",
        "A batch of 4,096",
        "Shrink it, or accept it as a known fault",
        Kind.SKIP,
        Needs.EMULATOR,
    ),
}


def check_named(name: str) -> Check:
    return CHECKS.get(name, WRONG_OUTPUT)
