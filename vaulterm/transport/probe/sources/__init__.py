"""Reading a machine's processes and sockets, in the way that its system allows."""
