"""The demo's SSH server. Prints where it is as JSON, and serves until its stdin ends."""

import asyncio
import functools
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from vaulterm.demo.home import HOME_NAME, KEY_NAME, furnish
from vaulterm.demo.shell import serve_session
from vaulterm.system.processes.children import end_descendants
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.ssh.adapter import asyncssh

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class _LoopbackOnly(asyncssh.SSHServer):
    def connection_requested(
        self, dest_host: str, dest_port: int, orig_host: str, orig_port: int
    ) -> bool:
        if dest_host not in LOOPBACK_NAMES:
            raise asyncssh.ChannelOpenError(
                asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED, "The demo forwards only to loopback"
            )
        return True

    def server_requested(self, listen_host: str, listen_port: int) -> bool:
        return listen_host in LOOPBACK_NAMES


async def _serve(folder: Path) -> None:
    home = folder / HOME_NAME
    furnish(home)
    os.chdir(home)  # where SFTP starts
    host_key, user_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    (folder / KEY_NAME).touch(mode=0o600)
    user_key.write_private_key(folder / KEY_NAME)
    listener = await asyncssh.listen(
        "127.0.0.1",
        0,
        server_factory=_LoopbackOnly,
        server_host_keys=[host_key],
        authorized_client_keys=asyncssh.import_authorized_keys(
            user_key.export_public_key().decode()
        ),
        process_factory=functools.partial(serve_session, home),
        sftp_factory=True,
        encoding=None,
        line_editor=False,
        agent_forwarding=False,
        config=None,
        gss_host=None,
        x509_trusted_certs=None,
    )
    loop, over = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, over.set)
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        loop.add_signal_handler(ending, over.set)
    try:
        public = host_key.export_public_key().decode()
        _report(folder=str(folder), port=listener.get_port(), host_key=public)
        await over.wait()
    finally:
        listener.close()
        end_descendants(home)


def _report(**values: object) -> None:
    print(json.dumps(values), flush=True)


def main() -> None:
    try:
        with tempfile.TemporaryDirectory(prefix="vt-demo-", ignore_cleanup_errors=True) as folder:
            asyncio.run(_serve(Path(folder).resolve()))
    except OSError as error:
        _report(problem=plain_reason(error))


if __name__ == "__main__":
    main()
