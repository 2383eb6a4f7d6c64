"""Unchanged HIP programs on the emulator: the other end of the runtime that is preloaded into them."""
