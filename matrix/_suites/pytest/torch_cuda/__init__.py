"""A "cuda" device for any build of PyTorch. Its tensors lie in host memory, where the emulator can reach them."""
