"""Local, remote and SOCKS tunnels."""
