"""One HTML page that leads from a slow kernel to its Rust lines."""
