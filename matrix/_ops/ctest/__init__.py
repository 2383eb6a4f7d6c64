"""The tests of a CMake build, as the instances of a matrix."""
