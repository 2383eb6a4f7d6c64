"""Real GPUs, through HIP and CUDA."""
