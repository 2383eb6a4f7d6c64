"""Compiled files: the GPU code in them, its kernels, and their parameters."""
