"""Python runs this as it starts within a run of kernelmatrix. It waits for the libraries that need adapting.

Every Python that a run starts reads it, whatever its packages, so it imports next to nothing.
"""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec


class Finder:
    """It has kernelmatrix._torch.imports take over, once one of the libraries is asked for."""

    is_waiting = True

    def find_spec(self, name: str, *rest: object) -> object:
        if not self.is_waiting or name not in ("torch", "triton", "cupy"):
            return None
        self.is_waiting = False
        if find_spec("kernelmatrix"):
            return import_module("kernelmatrix._torch.imports").finder().find_spec(name, *rest)
        if name == "torch":
            sys.stderr.write(
                f"kernelmatrix: PyTorch gets a GPU only if {sys.executable} has kernelmatrix too\n"
            )
        return None


sys.meta_path.insert(0, Finder())  # type: ignore[arg-type]

# The installation may have a file of this name too.
if (
    hidden := PathFinder.find_spec(__name__, [each for each in sys.path if not each.endswith("/_torch/site")])
) and hidden.loader:
    hidden.loader.exec_module(module_from_spec(hidden))
