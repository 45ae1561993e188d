"""The terminal emulators, and what they share."""
