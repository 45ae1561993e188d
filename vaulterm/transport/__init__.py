"""Local ptys, SSH connections, the probe and tunnels."""
