"""The demo account's throwaway home folder."""

import os
import shlex
import shutil
import sys
from pathlib import Path

USER = "you"
HOME_NAME = "server-home"
KEY_NAME = "demo_key"
AGENT_NAME = "demo-agent"
PROJECT = "app/web"

_SOURCES = Path(__file__).parent
_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "TERMINFO", "TERMINFO_DIRS", "TZ")


def furnish(home: Path) -> None:
    for folder in ("bin", PROJECT):
        (home / folder).mkdir(parents=True)
    python = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'
    _install(home / "bin" / "python3", python)
    _install(home / "bin" / AGENT_NAME, _script("stand_in_agent.py"))
    _install(home / PROJECT / "dev", _script("web_app.py"))
    shutil.copyfile(_SOURCES / "index.html", home / PROJECT / "index.html")
    shutil.copyfile(_SOURCES / "profile.sh", home / ".profile")
    (home / ".bashrc").write_text(". ~/.profile\n")
    (home / ".hushlogin").touch()


def environment(home: Path) -> dict[str, str]:
    """Nothing else of the user's environment reaches the demo's shells."""
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
        "HOME": str(home),
        "USER": USER,
        "LOGNAME": USER,
        "SHELL": shutil.which("bash") or "/bin/sh",
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "TMUX_TMPDIR": str(home),
        "BASH_SILENCE_DEPRECATION_WARNING": "1",
    }


def _script(name: str) -> str:
    return "#!/usr/bin/env python3\n" + (_SOURCES / name).read_text(encoding="utf-8")


def _install(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)
