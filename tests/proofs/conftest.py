import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--full-proofs", action="store_true", help="1,000 random programs, every shipped instance"
    )
    parser.addoption("--write-opcodes", action="store_true", help="rewrite the tables of docs/opcodes.md")


@pytest.fixture
def full(request):
    return request.config.getoption("--full-proofs", False)
