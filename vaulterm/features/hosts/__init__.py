"""Commands for saved hosts, their secrets, and snippets."""
