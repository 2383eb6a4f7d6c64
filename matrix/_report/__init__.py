"""Results, and the ways to read them."""
