"""A busy day: thirty tabs on twelve hosts. All of it is made up."""

import contextlib
from time import monotonic

from tests.support.screens import open_ui
from vaulterm.smart.status import Choice, ListeningSocket, News, Progress, Question
from vaulterm.workspace.pane.pane import PaneStart

FLEET = [f"payments-prod-eu-{word}" for word in ("alpha", "bravo", "charlie", "delta", "echo")]
HOST_NAMES = ["web", "api", "db", "gpu-box", "bastion", "ci-runner-1", "ci-runner-2", *FLEET]
HOSTS = (
    "groups:\n  production: {user: deploy, shell_integration: true}\nhosts:\n"
    + "".join(
        f"  {name}: {{address: 192.0.2.{n}, "
        + ("group: production, tags: [eu]" if name in FLEET else "user: me")
        + (", tunnels: [{name: Postgres, listen: 15432, to: 'localhost:5432'}]" * (name == "db"))
        + "}\n"
        for n, name in enumerate(HOST_NAMES, 10)
    )
    + "snippets:\n  Tail the logs: journalctl -fu app\n"
)
VITE = "$ npm run dev\n\n  \x1b[1;32mVITE\x1b[m ready in 312 ms\n\n  Local: \x1b[36mhttp://localhost:5173/\x1b[m\n"
ASKING = "Bash command\n\n  \x1b[33mnpm test\x1b[m\n\nDo you want to proceed?\n❯ 1. Yes\n  2. No\n"


def _doings():
    """What a pane prints, and its status. They are dealt out in turn."""
    earlier = monotonic() - 7200
    choices = Choice("Yes", b"1"), Choice("No", b"2")
    question = Question("Claude Code", "Do you want to proceed?", choices=choices, since=earlier)
    claude = {"program": "Claude Code", "kind": "agent", "agent": "claude", "icon": "✻"}
    server = {"program": "npm run dev", "kind": "server", "icon": "◉", "state": "running"}
    build = {"program": "cargo build", "kind": "build", "icon": "⚒", "state": "running"}
    asks = {"state": "needs_you", "reason": "question", "questions": (question,)}
    failed = News("failed", "make test", exit_code=2)
    return [
        (
            VITE,
            server | {"listeners": (ListeningSocket("127.0.0.1", 5173),), "cwd": "/srv/app/web"},
        ),
        (ASKING, claude | asks | {"note": question.text, "cwd": "/srv/app"}),
        ("$ ", {}),
        ("   Compiling serde\n", build | {"progress": Progress("value", 40), "cwd": "/srv/core"}),
        ("$ make test\nFAILED\n$ ", {"mark": "failed", "marked_at": earlier, "news": failed}),
        ("~\n~\n~\n", {"program": "vim", "kind": "editor", "icon": "✎", "cwd": "/etc/nginx"}),
        ("$ ", {"cwd": "/var/log"}),
    ]


@contextlib.asynccontextmanager
async def crowded_ui(size=(80, 24), tabs=30, **options):
    """On the first tab, which is split."""
    async with open_ui(size, hosts=HOSTS, **options) as ui:
        doings = _doings()
        ui.terminal.busy = True  # no frames until the last tab is open
        for n in range(tabs):
            output, status = doings[n % len(doings)]
            await ui.add_tab(HOST_NAMES[n % len(HOST_NAMES)], output, **status)
        first = ui.workspace.tabs[0].focused
        await ui.pose(ui.window.split(first, "down", first.host, PaneStart()), "$ ", cwd="/srv/app")
        ui.terminal.busy = False
        ui.window.go_to(first)
        await ui.settle()
        yield ui
