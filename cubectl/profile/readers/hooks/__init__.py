"""Reads what the hooks recorded, and joins it to the launches that a probe timed."""
