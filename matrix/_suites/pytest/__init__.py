"""`pytest --km-target`: tests of PyTorch's extensions, of Triton's kernels and of `kernelmatrix.compile` as a suite."""
