"""Projects: tabs and splits that one command saves and one opens."""
