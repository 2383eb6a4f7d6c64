"""The one reader of compiled files: ELF, offload bundles, DWARF and C++ names."""
