"""Choosing a kernel, and running it on the caller's tensors."""
