"""CubeCL logs."""
