"""From instances to code objects: toolchains, CMake and the cache."""
