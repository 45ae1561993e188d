"""Showing what is typed before the server echoes it. No I/O and no clock."""
