from tests.support.shell_fixtures import _look_as_often_as_asked, shells, sshd

__all__ = ["_look_as_often_as_asked", "shells", "sshd"]
