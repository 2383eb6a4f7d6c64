"""Composable Kernel's GEMM tile engine, as an operation."""
