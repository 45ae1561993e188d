"""An sshd that starts sessions as Tailscale SSH does, written from its description.

A shell runs under `login -f`, and a command under `su -l -c`, which has no controlling terminal.
"""

import contextlib
from pathlib import Path

from tests.support.accounts import throwaway_account
from tests.support.openssh import script
from tests.support.programs import require
from tests.support.sshd import Sshd


@contextlib.contextmanager
def tailscale_sshd(folder):
    """One connects as root, and arrives as `server.account`."""
    with throwaway_account() as account:
        (account.home / ".hushlogin").touch()
        session = f"""
            [ -n "${{SSH_ORIGINAL_COMMAND+set}}" ] || exec {require("login")} -f {account.name} -p
            exec {require("su")} -w SSH_CONNECTION -l {account.name} -c "$SSH_ORIGINAL_COMMAND"
        """
        options = {"ForceCommand": f"exec {script(Path(folder) / 'session', session)}"}
        with Sshd(folder, options=options) as server:
            server.account = account
            yield server
