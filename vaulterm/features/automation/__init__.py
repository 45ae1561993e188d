"""What scripts and MCP clients do with panes: list, read, type, wait and follow events."""
