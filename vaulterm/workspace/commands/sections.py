"""The commands that need no screen, in the order that they are listed."""

from vaulterm.workspace.commands import agents, app, files, hosts, panes, ports, sessions, tabs

SECTIONS = tuple(
    module.command for module in (tabs, panes, ports, agents, hosts, sessions, files, app)
)
