"""The control server: HTTP on a Unix socket, over the command registry."""
