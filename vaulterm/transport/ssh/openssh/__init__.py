"""The borrowed login: OpenSSH logs in, and our channels run over its connection."""
