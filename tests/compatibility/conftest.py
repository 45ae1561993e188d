from tests.support.control_fixtures import app, plain_shell, sshd
from tests.support.releases import old_files, release

__all__ = ["app", "old_files", "plain_shell", "release", "sshd"]
