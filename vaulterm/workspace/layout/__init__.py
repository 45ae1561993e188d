"""Tabs and splits, open and saved."""
