"""Devices that execute code objects."""
