"""What the tests of the emulated HIP cards and of real GPUs both expect."""

from pathlib import Path

from support.cli import kernelmatrix, results

MISBEHAVING = Path(__file__).with_name("misbehaving.py")


def check_every_fault_is_caught_and_the_run_goes_on(folder, target, env):
    """Returns the name of the device that it ran on."""
    options = "--operation", MISBEHAVING, "--target", target, "--device", "gpu", "-j", 1, "--out", folder
    kernelmatrix("test", *options, "--problem", "n=65,off=3", cwd=folder, env=env, expect=1)
    rows = {row["instance"].rpartition("_")[2]: row for row in results(folder)}
    assert {name: row["status"] for name, row in rows.items() if row["status"] != "failed"} == {
        "none": "passed",
        "hang": "error",
    }
    for name, words in {
        "wild": "the kernel faulted on the",
        "hang": "seconds; --timeout or",
        "after": "outside y: bytes 1 to 4 after it",
        "before": "outside y: bytes 5 to 8 before it",
        "input": "wrote to its input x, at byte 2",
        "aligned": "1 of 65 elements of y differ",
    }.items():
        assert words in rows[name]["reason"]
    (device,) = {row["device"] for row in rows.values()}
    return device
