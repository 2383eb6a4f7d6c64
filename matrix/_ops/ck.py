"""What the operations on Composable Kernel's own kernels share: the user's checkout of it."""

from pathlib import Path

from kernelmatrix._base.errors import Missing
from kernelmatrix.operation import Target, rule

MAX_INDEX = 2**31 - 1  # of ck_tile::index_t


@rule
def amd_only(target: Target) -> str | None:
    return None if target.vendor == "amd" else f"Composable Kernel compiles for AMD GPUs, not {target.name}"


class Checkout:
    """Reads no file until it is asked for one: a remote worker has none of CK's."""

    def __init__(self, include: str | None) -> None:
        self._include = include
        self._folders = [Path(include, part).absolute() for part in ("", "include")] if include else []
        self.flags = [f"-I{folder}" for folder in self._folders]

    def header(self, name: str) -> Path | None:
        return next((path for folder in self._folders if (path := folder / "ck_tile" / name).is_file()), None)

    @property
    def root(self) -> Path | None:
        """Of the whole checkout, if the headers lie in one."""
        folders = (each for folder in self._folders[:1] for each in (folder, folder.resolve().parent))
        return next((folder for folder in folders if (folder / "tile_engine").is_dir()), None)

    def require(self, name: str) -> None:
        if not self.header(name):
            lack = f"{self._include} holds no ck_tile/{name}" if self._include else "none is given"
            raise Missing(
                f"--kernel ck needs Composable Kernel's headers, and {lack}. "
                "Clone ROCm/composable_kernel, and give its include folder as --ck-include DIR."
            )
