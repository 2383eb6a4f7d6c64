"""PyTorch's "cuda" device and Triton's launches, on the HIP runtime of a Python process that belongs to a run."""
