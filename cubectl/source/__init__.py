"""Finds kernel sources as CubeCL does, and reads and writes its source cache."""
