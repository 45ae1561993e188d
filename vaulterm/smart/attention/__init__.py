"""Whether a pane needs the user, and why."""
