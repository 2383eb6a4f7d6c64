"""`pytest --km-target`: tests of Triton's kernels and of `kernelmatrix.compile` as a suite."""
