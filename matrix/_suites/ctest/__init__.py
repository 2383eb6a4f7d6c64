"""The tests of a CMake build as a suite. ctest schedules and judges them."""
