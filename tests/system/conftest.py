from tests.support.desktop_fixtures import programs

__all__ = ["programs"]
