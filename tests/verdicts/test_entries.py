"""The spellings by which a known fault names a source line or a kernel."""

import pytest

from kernelmatrix._model.findings import Finding, Site
from kernelmatrix._model.known import KnownFault

FINDING = Finding(
    check="lds-race",
    message="",
    kernel="void lib::sum<float, 3>(float*)",
    at=Site(source=("lib/tile.hpp:12", "k.hip:5")),
    other=Site(source=("/src/lib/reduce.hpp:57",)),
)


def expects(**globs):
    return KnownFault(reason="r", **{key: (glob,) for key, glob in globs.items()}).expects(
        "k@gfx942", "whole", FINDING
    )


@pytest.mark.parametrize(
    "glob",
    ["tile.hpp:12", "lib/tile.hpp", "./k.hip:5", "*/k.hip:5", "k.hip:*", "/src/lib/reduce.hpp:57", "lib/*"],
)
def test_a_source_is_either_access_or_a_call_around_it(glob):
    assert (
        expects(source=glob)
        and not expects(source=glob, check="trap")
        and not expects(source=glob, kernel="other")
    )


@pytest.mark.parametrize(
    "glob", ["tile.hpp:1", "tile.hpp:120", "le.hpp:12", "other/tile.hpp:12", "reduce.hpp:12"]
)
def test_another_line_or_file_is_not_it(glob):
    assert not expects(source=glob)


@pytest.mark.parametrize(
    "glob", ["sum", "lib::sum", "lib::sum<float, 3>", "*sum<float*", "_ZN3lib3sumIfLi3EEEvPT_"]
)
def test_a_kernel_has_several_names(glob):
    assert expects(kernel=glob)


@pytest.mark.parametrize("glob", ["su", "lib", "lib::sum<int, 3>"])
def test_another_kernel_is_not_it(glob):
    assert not expects(kernel=glob)
