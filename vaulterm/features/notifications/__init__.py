"""Notifying the user of a pane's news."""
