"""The other end of the HIP runtime that is preloaded into unchanged programs."""
