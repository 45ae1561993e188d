"""The commands that need no screen."""

from vaulterm.workspace.commands import agents, files, hosts, panes, ports, program, tabs

SECTIONS = tuple(module.command for module in (tabs, panes, ports, agents, hosts, files, program))
