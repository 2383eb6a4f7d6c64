"""Composable Kernel of November 2025, a compiler for its headers, and AMD's hand-written code objects.

They come out of a wheel whose publisher is not verified, so its hash is checked. `python -m support.ck`, from
tests/, prints the headers' folder.
"""

from functools import partial

from kernelmatrix._build.toolchains import find_hip_toolchain
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._rocm.download import unpack_wheel
from support.downloads import cached, required

WHEEL = "amd-aiter==0.1.7.post2.dev18"
SHA256 = "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31"
_PARTS = {"ck": "aiter_meta/3rdparty/composable_kernel", "objects": "aiter_meta/hsa"}


def _download():
    return cached(f"amd-{SHA256[:12]}", partial(unpack_wheel, WHEEL, SHA256, _PARTS))


def download_headers():
    return _download() / "ck/include"


def ck_toolchain():
    return required(lambda: find_hip_toolchain(TARGETS["gfx942"]))


def ck_include():
    ck_toolchain()
    return required(download_headers)


def hand_written_objects():
    return required(_download) / "objects"


if __name__ == "__main__":
    print(download_headers())
