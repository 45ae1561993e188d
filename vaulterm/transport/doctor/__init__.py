"""Explaining what works on a host."""
