"""Signals and addresses in a stream of output."""
