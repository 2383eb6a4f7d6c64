"""A test matrix for GPU kernels."""
