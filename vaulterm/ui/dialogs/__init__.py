"""Boxes that open over the panes or a page."""
