"""Offering, attaching and ending kept sessions."""
