"""`kernelmatrix run`: one unchanged program as a suite."""
