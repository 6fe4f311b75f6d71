"""A file or folder for each format."""
