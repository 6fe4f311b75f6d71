"""Last-level-cache domains, and the placement of threads under them. Moving threads needs Linux."""
