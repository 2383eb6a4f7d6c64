import pickle

import pytest
from filelock import FileLock


def pytest_addoption(parser):
    parser.addoption(
        "--full-proofs", action="store_true", help="1,000 random programs, every shipped instance"
    )
    parser.addoption("--write-opcodes", action="store_true", help="rewrite the tables of docs/opcodes.md")


@pytest.fixture
def full(request):
    return request.config.getoption("--full-proofs", False)


@pytest.fixture(scope="session")
def once(tmp_path_factory, request):
    """Calls a function, unless a worker of this run has. The opcode page needs the results of every proof."""
    folder = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):
        folder = folder.parent

    def call(function, *arguments):
        path = folder / f"{function.__name__}{arguments}"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                path.write_bytes(pickle.dumps(function(*arguments)))
            return pickle.loads(path.read_bytes())

    return call
