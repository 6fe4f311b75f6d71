"""Each kernel's times."""
