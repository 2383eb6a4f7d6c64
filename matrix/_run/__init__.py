"""`kernelmatrix test`: the flow from a request to a verdict."""
