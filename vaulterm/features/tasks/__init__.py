"""Tasks: an agent on a branch in a git worktree of its own, from its start to its merge."""
