"""OpenSSH's client configuration."""
