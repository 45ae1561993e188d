"""Shells on a local pty or an SSH channel, and what is typed into a new one."""
