"""Clients of the control server: command line, MCP and hooks."""
