"""Telling the user what a pane reports."""
