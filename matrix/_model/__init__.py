"""The values that every part shares: instances, cases, results and the manifest."""
