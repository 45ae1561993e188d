"""What runs in front in a pane, and what it has announced."""
