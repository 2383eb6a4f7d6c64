"""The JSON Schema, the target table and the shipped configs."""
