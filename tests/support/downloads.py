"""Other people's files that tests fetch from package indexes, once, into a cache of their own."""

import os

import platformdirs
import pytest

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.paths import made_once


def cached(name, fill):
    """The folder that `fill(folder, scratch)` makes."""
    return made_once(platformdirs.user_cache_path("kernelmatrix-tests") / name, fill)


def required(find):
    """Where it cannot be had, the test is skipped, or fails in CI."""
    try:
        return find()
    except Missing as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
