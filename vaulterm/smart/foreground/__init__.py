"""What runs in the foreground of a pane, and what it has announced."""
