"""Builds two revisions, and runs them in turns."""
