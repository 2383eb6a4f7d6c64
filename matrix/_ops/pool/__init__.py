"""Max, min, average and sum pooling."""
