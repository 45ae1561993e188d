"""Tabs, splits, panes and commands. Runs headless."""
