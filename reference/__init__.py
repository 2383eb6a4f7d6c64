"""What the right results are, in NumPy alone."""
