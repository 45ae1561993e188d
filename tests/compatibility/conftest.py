from tests.support.control_fixtures import plain_shell, sshd

__all__ = ["plain_shell", "sshd"]
