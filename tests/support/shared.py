"""Other people's files, which stand beside the checkout and not in it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_folder(name):
    shared = ROOT.parent / "shared"
    folder = shared / "data" / name
    if not folder.is_dir():
        if os.environ.get("CI") == "true" and shared.exists():
            pytest.fail(f"../shared exists without data/{name}")
        pytest.skip(f"../shared/data/{name} is absent")
    return folder
