"""Composable Kernel: its own pooling kernel under test, and the files that its CMake expects."""
