import pytest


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
