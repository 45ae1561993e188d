"""The demo account's throwaway home folder."""

import contextlib
import os
import shlex
import shutil
import sys
from pathlib import Path

from vaulterm.system.processes.spawn import spawn

USER = "you"
HOME_NAME = "server-home"
KEY_NAME = "demo_key"
AGENT_NAME = "demo-agent"
PROJECT = "app/web"

_SOURCES = Path(__file__).parent
_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "TERMINFO", "TERMINFO_DIRS", "TZ")
_EDITS = {
    "#ff79c6": "#8be9fd",
    "in one press": "in three steps",
    "opened a tunnel": "did some work",
}


def create_home(home: Path) -> None:
    for folder in ("bin", PROJECT):
        (home / folder).mkdir(parents=True)
    python = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'
    _write_executable(home / "bin" / "python3", python)
    _write_executable(home / "bin" / AGENT_NAME, _script_text("stand_in_agent.py"))
    _write_executable(home / PROJECT / "dev", _script_text("web_app.py"))
    shutil.copyfile(_SOURCES / "index.html", home / PROJECT / "index.html")
    shutil.copyfile(_SOURCES / "profile.sh", home / ".profile")
    (home / ".bashrc").write_text(". ~/.profile\n")
    (home / ".hushlogin").touch()
    (home / ".gitconfig").write_text(f"[user]\nname = {USER}\nemail = {USER}@demo.invalid\n")
    with contextlib.suppress(OSError):  # Review says if git is missing
        _commit_earlier_version(home)


def _commit_earlier_version(home: Path) -> None:
    """Commit an older version of the demo's page, so that there are changes to review."""
    page = home / PROJECT / "index.html"
    earlier = current = page.read_text(encoding="utf-8")
    for now, before in _EDITS.items():
        earlier = earlier.replace(now, before)
    page.write_text(earlier, encoding="utf-8")
    try:
        script = "git init && git checkout -b main && git add . && git commit -m 'Add the app'"
        os.waitpid(spawn(["sh", "-c", script], environment(home), folder=str(page.parent)), 0)
    finally:
        page.write_text(current, encoding="utf-8")


def environment(home: Path) -> dict[str, str]:
    """The variables of the demo's shells. Of the user's own, only the locale and PATH pass."""
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
        "HOME": str(home),
        "USER": USER,
        "LOGNAME": USER,
        "SHELL": shutil.which("bash") or "/bin/sh",
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "TMUX_TMPDIR": str(home),
        "BASH_SILENCE_DEPRECATION_WARNING": "1",
    }


def _script_text(name: str) -> str:
    return "#!/usr/bin/env python3\n" + (_SOURCES / name).read_text(encoding="utf-8")


def _write_executable(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)
