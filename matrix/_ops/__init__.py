"""The operations: the only code that knows what is being computed."""
