"""Coding agents: their turns and their dialogs."""
