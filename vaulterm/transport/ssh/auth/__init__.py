"""Proving who the server is, and who the user is."""
