"""`pytest --km-target`: other people's Triton tests on the emulator."""
