"""The emulator's binding: an AMD GPU that runs linked code objects and watches every access."""
