"""Device time and memory by the program's own lines, modules and phases."""
