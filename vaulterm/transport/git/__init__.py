"""Git on any machine: running it, finding a checkout, and reading what changed."""
