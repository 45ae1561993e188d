"""Starting and resuming coding agents, and reading what they work on."""
