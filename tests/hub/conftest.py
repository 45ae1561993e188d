from tests.support.control_fixtures import app, plain_shell, sshd

__all__ = ["app", "plain_shell", "sshd"]
