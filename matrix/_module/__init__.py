"""`kernelmatrix.compile`: kernels to launch by hand, from a test or a notebook."""
