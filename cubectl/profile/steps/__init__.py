"""Cuts a run into steps."""
