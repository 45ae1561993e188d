"""The hub as a process: its start, its sockets, and the windows that come and go."""
