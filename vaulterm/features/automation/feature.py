"""The routes for scripts need no state, only their commands."""

from vaulterm.workspace.app import Feature


class AutomationFeature(Feature):
    pass
