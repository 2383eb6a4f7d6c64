"""Device source and its CMake project."""
