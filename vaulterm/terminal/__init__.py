"""Bytes to a screen, and keys to bytes."""
