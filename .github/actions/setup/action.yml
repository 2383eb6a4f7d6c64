name: Set up kernelmatrix
description: Installs Python and kernelmatrix. Every job of a run must get the same version.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        cache: pip
    - run: pip install ".[cuda]"
      shell: bash
