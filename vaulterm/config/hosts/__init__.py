"""Saved hosts and their tunnels."""
