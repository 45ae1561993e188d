"""Views that take the place of the panes."""

import vaulterm.ui.widgets  # noqa: F401 (before any part of prompt_toolkit; see there)
