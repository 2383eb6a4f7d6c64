"""The ways in. A suite has cases, and runs them in a Context."""
