"""Launches, what surrounds them, and the names of kernels."""
