"""The user's account on this computer, and how this system starts its shell."""

import os
import pwd

from vaulterm.system import environment
from vaulterm.system.platform import is_mac


def local_account() -> tuple[str, str]:
    """The user name and home folder that ssh goes by, whatever $HOME says."""
    try:
        account = pwd.getpwuid(os.getuid())
    except KeyError:
        return environment.variables().get("USER") or str(os.getuid()), ""
    return account.pw_name, account.pw_dir


def terminals_start_login_shells() -> bool:
    """On macOS nothing else reads the profile that sets PATH."""
    return is_mac()


def has_keychain() -> bool:
    """Whether this system's ssh can keep passphrases, as `UseKeychain` asks."""
    return is_mac()
