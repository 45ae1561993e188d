"""Files to and from a host."""
