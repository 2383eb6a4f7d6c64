"""A CDNA machine that executes linked code objects."""
