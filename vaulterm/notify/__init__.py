"""Desktop notification routes."""
