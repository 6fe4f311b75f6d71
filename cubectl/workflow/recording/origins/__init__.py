"""`--origins`: builds the program with the hooks, and records stacks beside the GPU timer."""
