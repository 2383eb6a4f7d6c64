"""Triton's own driver launches. This holds a kernel to its arguments, and raises its faults in Triton's terms."""

import hashlib
import linecache
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from kernelmatrix._device.hip.embedded import Embedded, embed
from kernelmatrix._model.findings import Finding
from kernelmatrix._rocm.folder import own_rocm
from kernelmatrix._torch.library import is_loaded, torch
from kernelmatrix._torch.tensors import element_in_words, tensors_in, views_of

#: Before it a launcher gets the grid, the stream, the function, two kinds of metadata and two hooks.
_FIRST_ARGUMENT = 9


def adapt_driver(driver: Any) -> None:
    """Of `triton.backends.amd.driver`."""
    embed()
    # The loader gives the runtime for any file of this name.
    driver._get_path_to_hip_runtime_dylib = lambda: str(own_rocm() / "lib/libamdhip64.so")
    # Between two timings it fills this, to clear a cache that the emulator does not have.
    driver.HIPDriver.get_empty_cache_for_benchmark = lambda self: torch.empty(1, device="cuda")
    make, call = driver.HIPLauncher.__init__, driver.HIPLauncher.__call__

    def initialise(launcher: Any, source: Any, metadata: Any) -> None:
        make(launcher, source, metadata)
        launcher.km_names = [
            key if isinstance(key, str) else f"argument {key + 1}" for key in source.signature
        ]
        # Inductor addresses a whole storage through any view of it.
        launcher.km_has_views = is_loaded() and not getattr(
            getattr(source, "fn", None), "__module__", ""
        ).startswith("torch._inductor")

    def launch(launcher: Any, *args: Any) -> None:
        __tracebackhide__ = True
        if not (device := Embedded.active):
            call(launcher, *args)
            return
        arguments = dict(zip(launcher.km_names, args[_FIRST_ARGUMENT:], strict=False))
        views = views_of(arguments) if launcher.km_has_views else []
        # Where a block is smaller than the workgroup, every wave loads it and one stores it.
        device.runtime.km_describe_launch(device.lib.KM_SPARE_READS, views, len(views))
        try:
            with device.launching(partial(_in_tritons_terms, arguments)):
                call(launcher, *args)
        finally:
            device.runtime.km_describe_launch(0, [], 0)  # an empty grid has launched nothing

    driver.HIPLauncher.__init__, driver.HIPLauncher.__call__ = initialise, launch


def _in_tritons_terms(arguments: Mapping[str, Any], finding: Finding) -> Finding:
    tensors = dict(tensors_in(arguments)) if is_loaded() else {}
    path, _, line = (finding.at.line if finding.at else "").rpartition(":")
    details = {
        label: text for label, text in finding.details.items() if label not in ("launched by", "allocated by")
    }
    return replace(
        finding,
        # Triton's descriptors take in 2 GiB, and it switches a lane off with an offset that gets no report.
        warns=finding.warns and finding.check != "buffer-range",
        memory=element_in_words(finding, tensors) or finding.memory,
        details={**details, "code": linecache.getline(path, int(line)).strip() if line else ""},
    )


def cache_by_file(jit: Any) -> None:
    """Of `triton.runtime.jit`. Its key ignores the file, so a moved kernel would report the old one's lines."""
    function = jit.JITCallable
    usual = function.cache_key.fget

    def key(self: Any) -> str:
        return f"{usual(self)}{hashlib.sha256(os.fsencode(self.fn.__code__.co_filename)).hexdigest()[:8]}"

    function.cache_key = property(key)
