"""Rows of styled text."""
