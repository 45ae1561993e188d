"""The command registry, and the commands that need no screen."""
