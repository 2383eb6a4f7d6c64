"""The source of the emulator and of its HIP runtime. This file lets Python find the folder."""
