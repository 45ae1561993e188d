"""Moved to pages/inbox.py."""

from vaulterm.ui.pages.inbox import Inbox

__all__ = ["Inbox"]
