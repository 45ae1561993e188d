"""How a shell is started, and what is typed into a new one."""
