"""`kernelmatrix bench` and `tune`: verified kernels, timed on a GPU or counted on the emulator."""
