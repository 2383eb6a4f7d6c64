"""`--suite FILE`: a matrix of a library's own commands to list, build and run its instances."""
