import pytest
from msgspec.structs import replace

from tests.support.desktop_fixtures import programs
from vaulterm.config.settings import Settings
from vaulterm.notify.notifier import NotificationTarget, Notifier

__all__ = ["programs"]


class Rig:
    """A notifier, with what it wrote to the terminal and the panes that were clicked."""

    def __init__(self, environ, has_window=True):
        self.written = []
        self.clicked = []
        self.settings = Settings()
        self.problems = []
        self.target = NotificationTarget(self.written.append if has_window else None, environ)
        reports = self.clicked.append, self.problems.append
        self.notifier = Notifier(lambda: self.target, lambda: self.settings, *reports)
        self.post = self.notifier.post

    def set(self, section, **changes):
        changed = replace(getattr(self.settings, section), **changes)
        self.settings = replace(self.settings, **{section: changed})


@pytest.fixture
async def rig():
    rigs = []

    def make(environ, **options):
        rigs.append(Rig(environ, **options))
        return rigs[-1]

    yield make
    for made in rigs:
        await made.notifier.close()
