"""Hosts, settings, the saved layout and secrets."""
