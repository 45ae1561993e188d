"""Small disks that fill up, and events timed by the round trips of SFTP."""

import contextlib
import subprocess

import pytest
from asyncssh.sftp import SFTPClientHandler


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leave=0):
    with (folder / "filler").open("ab", buffering=0) as filler:
        with contextlib.suppress(OSError):
            while True:
                filler.write(bytes(4096))
        filler.truncate(max(0, filler.tell() - leave))


def make_room(folder):
    (folder / "filler").unlink(missing_ok=True)


class RoundTrips:
    """Calls `before_trip` when every reply is in and the next request is about to go.

    What it does then is what happens on a slow link while a reply is on its way.
    `before_request` is called for each request, with its type, in the middle of a batch too.
    """

    def __init__(self, monkeypatch):
        self.before_trip = lambda: None
        self.before_request = lambda kind: None
        send = SFTPClientHandler._send_request

        def sending(handler, kind, *rest):
            if not handler._requests:
                self.before_trip()
            self.before_request(kind)
            return send(handler, kind, *rest)

        monkeypatch.setattr(SFTPClientHandler, "_send_request", sending)

    def at_trip(self, number, event):
        """Gives a list that is not empty once it has happened."""
        happened, count = [], iter(range(10**9))
        self.before_trip = lambda: next(count) == number and happened.append(event())
        return happened
