# The project's own lint and tests. A test that needs a tool which is absent here skips, and says so.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    name: ${{ matrix.session }} (${{ matrix.python }})
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { session: lint, python: "3.11" }
          - { session: tests, python: "3.11" }
          - { session: tests, python: "3.14" }
          - { session: oldest, python: "3.11" }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install nox
      - run: nox -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
          CI: "false" # with true, an absent tool fails its tests; .ci/run installs them all
