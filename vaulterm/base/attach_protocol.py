"""The protocol between the `vaulterm` process and the hub: JSON lines on a Unix socket.

The launch begins with a hello, which carries its terminal's descriptor. After that it sends only
`resize` and `hangup`. The hub answers `attached`, and in the end `closed`. The two may be of
different versions, so each ignores fields and messages that it does not know, and PROTOCOL goes up
only when that is not enough. A launch imports this before it can show anything: keep it light.
"""

import json
import os

import vaulterm

PROTOCOL = 1
SOCKET_NAME = "hub.attach"
LOCK_NAME = "hub.lock"
PIPES_FOLDER = "hubs"  # in the state folder, with a pipe named after each running instance
SHARED_SUFFIX = ".shared"  # on the pipe of the hub that launches attach to
MAX_LINE_BYTES = 8 * 1024 * 1024  # a hello holds the whole environment

# Undoes every mode that a hub sets. The launch sends it too, if the hub dies.
HAND_BACK = (
    "\x1b[?2026l\x1b[?2031l\x1b[<u\x1b[>4m\x1b>"
    "\x1b[?2004l\x1b[?1004l\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l"
    "\x1b[0m\x1b[0 q\x1b[?7h\x1b[?1049l\x1b[?25h"
)
# A hub numbers the pictures that it sends from here, clear of those that programs usually choose.
FIRST_PICTURE_ID = 0x76000000
DELETE_PICTURES = (
    "\x1b_Ga=d,d=A,q=2\x1b\\"  # those that show; only newer terminals can delete a range
    f"\x1b_Ga=d,d=R,x={FIRST_PICTURE_ID},y={2**31 - 1},q=2\x1b\\"
)
RESTORE_TITLE = "\x1b[23;0t"
RESET_CURSOR_COLOUR = "\x1b]112\x07"


def encode_message(kind: str, **fields: object) -> bytes:
    return json.dumps({"kind": kind, **fields}).encode() + b"\n"


def installed_build() -> str:
    """An id that changes with an upgrade, and with a reinstall of the same version."""
    return f"{vaulterm.__version__} {os.stat(vaulterm.__file__).st_mtime_ns}"


def was_replaced() -> bool:
    """Whether the package on disk is no longer the one that this process runs."""
    try:
        return installed_build() != RUNNING_BUILD
    except OSError:
        return True


RUNNING_BUILD = installed_build()
