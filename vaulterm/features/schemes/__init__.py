"""Choosing each pane's colour scheme."""
