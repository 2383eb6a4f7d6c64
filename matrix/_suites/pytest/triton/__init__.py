"""Triton on the emulator: a driver, its launches, and autotuning as a matrix."""
