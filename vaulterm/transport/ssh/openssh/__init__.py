"""Logins that OpenSSH makes, with our channels running over its connection."""
