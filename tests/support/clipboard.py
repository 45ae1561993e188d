"""A stand-in for xclip and wl-paste, written from their manuals. It serves files by type."""

import os

SCRIPT = """#!/bin/sh
cd "$(dirname "$0")/held" && echo read >>../reads || exit
kind=text_plain
while [ $# -gt 0 ]; do
  case $1 in -t | --type) kind=$(echo "$2" | tr / _) ;; --list-types) kind=TARGETS ;; esac
  shift
done
[ "$kind" = TARGETS ] && { ls | tr _ /; exit; }
exec cat "$kind"
"""


def fill_clipboard(folder, contents, program="xclip"):
    """`contents` has bytes for each media type. Gives the variables that lead to it."""
    held = folder / "clipboard" / "held"
    held.mkdir(parents=True, exist_ok=True)
    for old in held.iterdir():
        old.unlink()
    for kind, data in contents.items():
        (held / kind.replace("/", "_")).write_bytes(data)
    (held.parent / program).write_text(SCRIPT)
    (held.parent / program).chmod(0o755)
    display = "DISPLAY" if program == "xclip" else "WAYLAND_DISPLAY"
    return {"PATH": f"{held.parent}:{os.environ['PATH']}", display: "stand-in"}
