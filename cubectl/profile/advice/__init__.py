"""What to change in a program, where, and what that would gain."""
