"""Shells on a local pty or an SSH channel, and what is typed into a new one.

`remote.py` reconnects and chooses the kind of shell. `plain.py` or `kept/runner.py` then runs that
shell, on a channel from `channel.py`.
"""
