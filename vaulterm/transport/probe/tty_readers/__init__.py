"""Who reads a terminal, as the system tells it."""
