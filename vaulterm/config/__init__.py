"""Hosts, settings, projects, saved state and secrets."""
