"""The default engine: libghostty-vt."""
