"""Finding out what runs in front of each pane's shell."""
