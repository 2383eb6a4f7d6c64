"""Choosing a kernel, running it on the caller's tensors, and timing it."""
