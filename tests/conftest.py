import pytest

from support.project import Project, check_in_this_process


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch):
    for name in ("KERNELMATRIX_CONFIG", "KERNELMATRIX_CELLS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, which is quicker for those that start no worker."""
    from kernelmatrix._cli import main

    def run(*arguments, expect=0):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert status == expect, printed.out + printed.err
        return printed.out + printed.err

    return run


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder with a right kernel and its operation, as the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kernelmatrix._suites.operations.controller.run_on_workers", check_in_this_process)
    return Project(tmp_path)
