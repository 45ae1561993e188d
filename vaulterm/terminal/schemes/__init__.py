"""Colour schemes."""
