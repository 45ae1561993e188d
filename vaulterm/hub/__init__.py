"""The background process: its wiring, its lifetime, and attaching windows to it."""
