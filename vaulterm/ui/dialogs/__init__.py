"""Boxes that open over the panes or a page."""

import vaulterm.ui.widgets  # noqa: F401 (before any part of prompt_toolkit; see there)
