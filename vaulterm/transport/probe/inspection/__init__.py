"""Read-only questions about folders and processes, on this computer or a server."""
