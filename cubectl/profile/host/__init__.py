"""What the host's threads did in a step, and a replay of it."""
