"""The softmax example. It is installed with the package, because `kernelmatrix init` starts from it."""
