from tests.support.workspace_fixtures import local_shell, registry, sshd

__all__ = ["local_shell", "registry", "sshd"]
