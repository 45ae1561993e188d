"""Every page, dialog and piece of chrome, opened on a window of thirty tabs.

A scene is a function of that window. It returns once what it shows has stopped changing.
"""

import pwd
import time
from functools import partial
from types import SimpleNamespace

from tests.support.waiting import until
from vaulterm.features.agents.details import DetailReader
from vaulterm.features.files.transfers import HostFiles
from vaulterm.features.review import model as review_model
from vaulterm.features.sessions.feature import KEEP_QUESTION
from vaulterm.smart.status import Address, ListeningSocket, Progress
from vaulterm.transport.containers.descriptions import ListedContainer
from vaulterm.transport.containers.runtimes import ContainerListing
from vaulterm.transport.files.disk import FileInfo
from vaulterm.transport.git.changes import ChangedFile, ChangeReader, ChangeSet
from vaulterm.transport.git.runner import Git, WorkingTree
from vaulterm.transport.git.worktrees import Repository, TaskWorktree
from vaulterm.transport.probe.queries.claude_session import ClaudeSession
from vaulterm.transport.probe.queries.inspector import Checkout, ProcessUsage
from vaulterm.transport.session import SessionState
from vaulterm.transport.shells.kept.sessions import KeptSession
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretQuestion
from vaulterm.ui import notices
from vaulterm.ui.dialogs import editors, viewer
from vaulterm.ui.dialogs.questions import KeyDialog
from vaulterm.ui.pages import sessions, tasks
from vaulterm.workspace.pane.pane import PaneStart
from vaulterm.workspace.workspace import Notice

NEW_YEAR_NOON = time.mktime((2025, 1, 1, 12, 0, 0, 0, 0, -1))
SCENES = {}


def scene(name):
    return partial(SCENES.__setitem__, name)


def opened_by(name, command, *words, shows, typing=""):
    @scene(name)
    async def _(ui):
        await ui.run(command, *words)
        await until(lambda: ui.window.overlays.top, ui.text)
        await ui.type(typing)
        await ui.wait_text(shows)


class PretendDisk:
    name = "web"

    def absolute(self, path, base=None):
        return path

    async def stat(self, path, follow=True):
        return FileInfo(0o40755)

    async def entries(self, folder, fingerprints=False):
        sizes = {".env": 212, "package.json": 1840, "release-candidate-2.4.1.tar.gz": 48_000_000}
        files = {name: FileInfo(0o100644, size, NEW_YEAR_NOON) for name, size in sizes.items()}
        return files | {name: FileInfo(0o40755, 0, NEW_YEAR_NOON) for name in ("public", "src")}


def know_details(ui):
    for pane in ui.workspace.panes():
        pane.machine.inspector.answers |= {
            "checkout": lambda cwd: Checkout("/srv/app", "fix-login", 3) if "app" in cwd else None,
            "claude_session": ClaudeSession("4f2a", "Fix the login", "run the tests", None, "Bash"),
            "usage": [ProcessUsage(4210, 2.5, 91_000_000, "node vite")],
            "disk_usage": 412_000_000,
        }


opened_by("pages/hosts", "page.hosts", shows="12 saved hosts")
opened_by("pages/hosts-search", "page.hosts", typing="me@192.0.2.7", shows="without saving")
opened_by("pages/inbox", "agent.inbox", shows="npm test")
opened_by("pages/inbox-reply", "agent.inbox", typing="rnot yet", shows="not yet")
opened_by("pages/peek", "page.peek", shows="30 tabs")
opened_by("pages/settings", "page.settings", shows="Detect running programs")
opened_by("pages/help", "page.help", shows="then a key")


@scene("pages/hosts-ticked")
async def _(ui):
    await ui.run("page.hosts")
    await ui.keys("space", "space", "down", "space")
    await ui.wait_text("3 of 12")


@scene("pages/overview")
async def _(ui):
    know_details(ui)
    await ui.run("page.overview")
    for pane in ui.workspace.panes():
        await ui.app[DetailReader].read([pane])


@scene("pages/tunnels")
async def _(ui):
    listeners = [ListeningSocket("127.0.0.1", 5173), ListeningSocket("0.0.0.0", 8080)]
    for pane in ui.workspace.panes():
        pane.machine.inspector.answers["listeners"] = listeners * (pane.host.name == "web")
    await ui.run("page.tunnels")
    await ui.wait_text("8080")


@scene("pages/files")
async def _(ui):
    async def disk(_):
        return PretendDisk()

    ui.patch.setattr(HostFiles, "disk", disk)
    await ui.run("page.files")
    await ui.wait_text("package.json")


LOGIN_PATCH = b"""diff --git a/src/login.py b/src/login.py
@@ -12,8 +12,10 @@ from app.models import User
 def log_in(name: str, password: str) -> Session:
     user = User.find(name)
-    if user.password == password:
-        return Session(user, hours=24)
+    if user is None:
+        raise LoginError("No such user")
+    if check_hash(user.password_hash, password):
+        return Session(user, hours=8)
     raise LoginError("Wrong password")
 \n \n def log_out(session: Session) -> None:
"""


@scene("pages/review")
async def _(ui):
    async def read(*_):
        tree = WorkingTree("/srv/app", "fix-login", "1f", None)
        files = [
            ChangedFile("docs/login.png", "modified", content="binary", size=9, version="1"),
            ChangedFile("src/login.py", "modified", None, "text", 9, "", LOGIN_PATCH, 4, 2, "2"),
            ChangedFile("tests/test_login.py", "untracked", content="text", added=31, removed=0),
        ]
        return ChangeSet(tree, "uncommitted", "1f", None, files, [], b"")

    async def git_of(pane, *_, **__):
        return Git(pane.machine, "/srv/app")

    ui.patch.setattr(review_model, "git_of", git_of)
    ui.patch.setattr(ChangeReader, "read", read)
    await ui.run("page.review")
    await ui.wait_text("A binary file")
    await ui.type(" jjjcThis tells a stranger which names exist.\r")
    await until(lambda: ui.window.overlays.top._diff.patch.has_lexer)


PLAN = b"""# Plan: a safer login

Passwords are compared as **plain text** in `src/login.py`. This plan follows the
[storage guide](docs/storage.md).

## Steps

- [x] Store a salted hash for each account
- [ ] Give *one* answer for a wrong name and a wrong password

```python
if not (user and user.check(password)):
    raise Refused("Wrong name or password")
```

| File | Change | Lines |
|---|---|--:|
| `src/login.py` | Compare hashes | 6 |
| `tests/test_login.py` | Cover both refusals | 31 |

> Accounts move to the new hash at their next login.
"""


async def view(ui, path, data, shows):
    async def read_file(*_, **__):
        return data

    async def at_once(function, *arguments):
        return function(*arguments)

    ui.patch.setattr(viewer, "read_file", read_file)
    ui.patch.setattr(viewer.asyncio, "to_thread", at_once)  # each size is laid out before its shot
    ui.window.view_file(ui.window.focused, path)
    await ui.wait_text(shows)


@scene("dialogs/markdown")
async def _(ui):
    await view(ui, "/srv/app/plan.md", PLAN, "Steps")


@scene("dialogs/damaged-picture")
async def _(ui):
    await view(ui, "/srv/app/plot.png", b"\x89PNG", "damaged")


@scene("pages/tasks")
async def _(ui):
    async def read_repository(git, **_):
        found = [
            TaskWorktree("/srv/app.tasks/fix-login", "fix-login", "main", 2, 0, 3),
            TaskWorktree("/srv/app.tasks/dark-mode", "dark-mode", "main", 5, 2, 4, "merge"),
            TaskWorktree("/srv/spike", "spike", "main", 0, 12, 0),
        ]
        return Repository(git, "/srv/app", "npm install", found)

    async def git_of(pane):
        return Git(pane.machine, "/srv/app")

    agents = [pane for pane in ui.window.workspace.panes() if pane.status.agent]
    panes = {"fix-login": agents[:1], "dark-mode": agents[1:2], "spike": []}
    ui.patch.setattr(tasks, "git_of", git_of)
    ui.patch.setattr(tasks, "read_repository", read_repository)
    ui.patch.setattr(tasks, "panes_in", lambda _, __, task: panes[task.branch])
    await ui.run("page.tasks")
    await ui.wait_text("fix-login")


@scene("pages/sessions")
async def _(ui):
    async def list_sessions(machine, _):
        now = int(time.time())
        build = KeptSession("a1", "cargo build", "/srv/core", now - 3 * 86400, attached=False)
        agent = KeptSession("b2", "Claude Code", "/srv/app", now - 5 * 3600, attached=True)
        return {"web": [build, agent], "gpu-box": [build._replace(id="c3")]}.get(machine.name, [])

    ui.patch.setattr(sessions, "list_sessions", list_sessions)
    await ui.run("page.sessions")
    await ui.wait_text("cargo build")
    await ui.wait_gone("Asking")


@scene("pages/containers")
async def _(ui):
    async def nothing():
        pass

    async def list_containers(_):
        rows = [
            ("shop-api-1", "shop-api:latest", "docker", "Up 3 hours", "0.0.0.0:8000->8000/tcp"),
            ("shop-db-1", "postgres:17", "docker", "Up 2 days", "5432/tcp"),
            ("shop-worker-1", "shop-api:latest", "docker", "Up 3 hours", ""),
            ("prod/web-0/app", "shop-web:4.2", "kubectl", "Running", ""),
        ]
        return ContainerListing([ListedContainer(*row, id=row[0]) for row in rows], [])

    ui.patch.setattr(ui.window.focused.machine, "log_in", nothing)
    ui.patch.setattr("vaulterm.ui.pages.containers.list_containers", list_containers)
    await ui.run("page.containers")
    await ui.wait_text("shop-api-1")


opened_by("finders/command-center", "command-center", shows="Go to a Pane")
opened_by("finders/command-center-panes", "command-center", typing="npm run", shows="› npm run")
opened_by("finders/switcher", "pane.switch", shows="Host, program")
opened_by("finders/news", "news.list", shows="make test")
opened_by("finders/host", "host.edit", shows="gpu-box")
opened_by("finders/scheme", "tab.scheme", shows="Dracula")
opened_by("finders/color", "tab.color", shows="orange")
opened_by("menus/tab", "tab.menu", shows="Rename Tab")
opened_by("menus/pane", "pane.menu", shows="Split Right")
opened_by("menus/groups", "group.list", shows="New Group")
opened_by("editors/group", "group.edit", "production", shows="deploy")
opened_by("editors/tunnel", "tunnel.new", "db", shows="Listen on port")
opened_by("editors/snippet", "snippet.edit", "Tail the logs", shows="journalctl")
opened_by("dialogs/rename", "tab.rename", typing="Invoices", shows="Invoices")
opened_by("dialogs/delete-host", "host.delete", "db", shows="Delete db?")
opened_by("dialogs/close", "tab.close-others", shows="Close the other tabs?")
opened_by("dialogs/quit", "app.quit", shows="Detach")
opened_by("dialogs/tour", "tour", typing="\r", shows="2 of 4")
opened_by("dialogs/fetch", "file.fetch", shows="Fetch")


@scene("finders/links")
async def _(ui):
    hidden = "\x1b]8;;https://example.org/pull/7\x1b\\the review\x1b]8;;\x1b\\"
    ui.window.focused.emulator.feed(f"See https://example.com/docs and {hidden}\r\n".encode())
    await ui.run("link.open")
    await until(lambda: ui.window.overlays.top, ui.text)


@scene("menus/agent-pane")
async def _(ui):
    await ui.command("2", "ctrl+]", "M")


@scene("editors/new-host")
async def _(ui):
    ui.patch.setattr(pwd, "getpwuid", lambda _: SimpleNamespace(pw_name="me", pw_dir=""))
    await ui.run("host.new")
    await ui.wait_text("same as the name")


@scene("editors/host")
async def _(ui):
    await ui.run("host.edit", "payments-prod-eu-alpha")
    await ui.wait_text("from group production")
    await ui.click_on("More options")
    await ui.keys("down", "down")


@scene("editors/completion")
async def _(ui):
    await ui.run("host.edit", "web")
    await ui.wait_text("22 (default)")
    await ui.click_on("More options")
    await ui.type("\tci\t")
    await ui.wait_text("ci-runner-2")


@scene("editors/integration-line")
async def _(ui):
    ui.patch.setattr(editors, "integration_line", lambda: " echo" + " hook" * 60 + "\r")
    ui.window.overlays.open(editors.IntegrationLineDialog(ui.window))


@scene("dialogs/info")
async def _(ui):
    know_details(ui)
    await ui.run("tab.info")
    await until(lambda: "fix-login" in ui.text() and "measuring" not in ui.text(), ui.text)


@scene("dialogs/host-key")
async def _(ui):
    fingerprint = "SHA256:" + "AbCdEfGhIjK" * 4
    question = HostKeyQuestion("db", "192.0.2.12", "ssh-ed25519", fingerprint[:50])
    ui.window.start(ui.window.trust_host_key(question))
    await ui.wait_text("Unknown host key")


@scene("dialogs/password")
async def _(ui):
    async def available():
        return True

    ui.patch.setattr(ui.app.stores.secrets, "available", available)
    question = SecretQuestion("db", "me@192.0.2.12's password:", can_remember=True)
    ui.window.start(ui.window.ask_secret(question))
    await ui.wait_text("Log in to db")
    await ui.type("secret")


@scene("dialogs/new-key")
async def _(ui):
    ui.window.overlays.open(KeyDialog("Split Right"))


@scene("chrome/address-buttons")
async def _(ui):
    ports = 5173, 8787
    addresses = tuple(Address(f"http://localhost:{n}/", "http", "localhost", n, "/") for n in ports)
    listeners = tuple(ListeningSocket("127.0.0.1", port) for port in ports)
    await ui.change(ui.window.focused, addresses=addresses, listeners=listeners)


@scene("chrome/sidebar")
async def _(ui):
    await ui.command("S", "ctrl+]", "2")
    await until(lambda: ui.window.area.x)


@scene("chrome/splits")
async def _(ui):
    await ui.command("4")
    build = ui.window.focused
    await ui.change(build, progress=Progress("value", 40))
    await ui.pose(ui.window.split(build, "right", build.host, PaneStart()), "# ", user="root")
    await ui.command("b")


@scene("chrome/islands")
async def _(ui):
    tabs = list(ui.workspace.tabs)
    await ui.run("tab.pin", tab=tabs[5].id)
    await ui.run("tab.color", "green", tab=tabs[0].id)
    for name, members in (("agents", tabs[1::7]), ("builds", tabs[2:4])):
        for tab in members:
            await ui.run("island.join", name, tab=tab.id)
    await ui.run("island.toggle", tab=tabs[1].id)


@scene("chrome/scrolling")
async def _(ui):
    await ui.command("3")
    await ui.pose(ui.window.focused, "".join(f"line {n}\n" for n in range(200)))
    await ui.command("[", "g")


@scene("chrome/prefix")
async def _(ui):
    await ui.command()


@scene("chrome/notices")
async def _(ui):
    ui.patch.setattr(notices, "monotonic", float)  # none expires, however slow the machine
    question = KEEP_QUESTION.format(host="web")
    ui.window.announce(Notice("Sending site.tar.gz", button="Cancel", action=list, progress=0.4))
    ui.window.announce(Notice("/srv/app/x: permission denied.", "error"))
    ui.window.announce(
        Notice(
            question, "info", "This host", list, all_hosts=list, never=list, never_button="Never"
        )
    )


@scene("chrome/reconnecting")
async def _(ui):
    ui.window.focused.state_changed(SessionState("reconnecting", "The link to web dropped."))
    await ui.settle()
    ui.window.notices.dismiss_all()


@scene("chrome/ended")
async def _(ui):
    await ui.command("3")
    ui.window.focused.state_changed(SessionState("closed", exit_code=1))


@scene("chrome/refused")
async def _(ui):
    await ui.command("3")
    ui.window.focused.state_changed(SessionState("closed", "192.0.2.12 refused the connection."))
