"""Views that take the place of the panes."""
