"""The names of the checks, beside `wrong-OUTPUT`, and what each kind says about a kernel."""

#: The emulator makes these only with its sanitizers on.
SANITIZERS = (
    *("output-unwritten", "output-race", "uninitialised", "lds-race", "missing-wait", "barrier"),
    *("global-race", "missing-fence"),
)
ARRAY_BOUNDS = "array-bounds"
#: These fail only with --strict. All but the last are warnings without it.
STRICT = (
    *("lds-in-flight", "wait-states", "inactive-lane", "buffer-range", "same-value", "uninitialised-copy"),
    *("order-unknown", "refused-launch", "load-beside-atomic", "wave-size", ARRAY_BOUNDS),
)
#: A GPU shows these only in part, or under another name.
EMULATED = ("out-of-bounds", "use-after-free", "bad-free", "endless-loop", "trap")
GPU_FAULT = "gpu-fault"
TIMEOUT = "timeout"
#: By a program's own verdict.
PROGRAM_FAILED = "program-failed"
#: A known-faults entry with this check says that a test is meant to launch nothing.
NO_KERNEL = "no-kernel"
#: Each of these is slow to find, so an instance is given up after a few.
HANGS = ("endless-loop", "barrier", TIMEOUT)
#: These prove nothing about the kernel, so they are errors and not failures.
NO_VERDICT = (
    *("compile", "exception", "worker", "given-up", "nothing-checked", TIMEOUT),
    *("unknown-instruction", "unsupported-mode", "bad-code-object", "bad-host-call", "host-memory"),
    *("no-code", "unsupported-call", "not-started", "fixture"),
)
