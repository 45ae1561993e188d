"""The arguments were written from each editor's manual. Only vim itself is run, in tests/e2e."""

import subprocess

import pytest

from vaulterm.transport.scripts import script_argv

FILE = "/a b/$(touch planted)'.c"


@pytest.mark.parametrize(
    ("editor", "line", "arguments"),
    [
        ("nvim", 4, ["+call cursor(4,3)", FILE]),
        ("nano", 4, ["+4,3", FILE]),
        ("emacs -nw", 4, ["-nw", "+4:3", FILE]),
        ("hx", 4, [f"{FILE}:4:3"]),
        ("code --wait", 4, ["--wait", "--goto", f"{FILE}:4:3"]),
        ("other", 4, ["+4", FILE]),
        ("hx", 0, [FILE]),
        ("", 4, ["+4,3", FILE]),
    ],
)
def test_each_editor_is_told_the_place_in_its_own_way(tmp_path, editor, line, arguments):
    program = tmp_path / (editor.partition(" ")[0] or "nano")
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    program.chmod(0o755)
    done = subprocess.run(
        script_argv("edit.sh", FILE, str(line), "3"),
        executable="/bin/sh",
        env={"PATH": str(tmp_path), "EDITOR": editor},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == arguments
