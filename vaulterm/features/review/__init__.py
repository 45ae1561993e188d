"""Reviewing what changed in a checkout, and sending comments on it to an agent."""
