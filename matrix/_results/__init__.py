"""Results: their one writer, their one verdict, and the ways to read them."""
