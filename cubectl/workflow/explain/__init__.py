"""Records a program or reads a run, and explains it."""
