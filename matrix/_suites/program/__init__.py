"""Unchanged programs: the one of `kernelmatrix run`, and what the suites of many have in common."""
