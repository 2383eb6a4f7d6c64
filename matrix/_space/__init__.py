"""From a config to the cases to run: load, validate, expand, gate, select, shard."""
