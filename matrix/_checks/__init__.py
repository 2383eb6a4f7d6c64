"""Running cases: the one generic check, and the pytest-xdist plugins around it."""
