"""Builds a Cargo project with calls to the hooks added to CubeCL and Burn, and builds the hooks."""
