"""`vaulterm hooks`. The hooks' JSON is written from Claude Code's description of it."""

import json
import re
import stat

import pytest

from tests.support.control import REPOSITORY, run, save_hosts, serving, vaulterm
from tests.support.programs import require
from tests.support.sshd import Sshd
from tests.support.waiting import until

BEFORE = '{\n  "model": "opus"\n}\n'
SCRIPT = REPOSITORY / "remote_scripts" / "agent-hook.sh"


@pytest.fixture(params=["here", "on a host"])
def place(request, home):
    """The folder of Claude Code's settings, and the options that lead there."""
    if request.param == "here":
        return home / ".claude", ()
    server = request.getfixturevalue("sshd")
    save_hosts(server, web={})
    return server.home / ".claude", ("--host", "web", "--yes")


def command_for(folder, event):
    return json.loads((folder / "settings.json").read_text())["hooks"][event][0]["hooks"][0][
        "command"
    ]


async def test_install_twice_then_uninstall(place):
    folder, options = place
    folder.mkdir()
    real = folder.parent / "dotfiles.json"
    real.write_text(BEFORE)
    real.chmod(0o640)
    (folder / "settings.json").symlink_to(real)
    added = await vaulterm("hooks", "install", *options)
    assert (added.status, added.out[:5], added.err) == (0, "Added", "")
    assert "already" in (await vaulterm("hooks", "install", *options)).out
    [backup] = folder.glob("*.bak")
    assert (backup.read_text(), stat.S_IMODE(backup.stat().st_mode)) == (BEFORE, 0o600)
    hook = await run("sh", "-c", command_for(folder, "Stop").removesuffix("|| true"), stdin=b"{}")
    assert (hook.status, hook.err) == (0, "")
    assert "Removed" in (await vaulterm("hooks", "uninstall", *options)).out
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (BEFORE, 0o640)
    assert [each.is_symlink() for each in folder.iterdir() if each.suffix != ".bak"] == [True]


async def test_broken_file_is_refused_and_untouched(place):
    folder, options = place
    folder.mkdir()
    (folder / "settings.json").write_text('{"model": ')
    refused = await vaulterm("hooks", "install", *options)
    assert refused.status == 1
    assert "settings.json, line 1" in refused.err
    assert [each.read_text() for each in folder.iterdir()] == ['{"model": ']


async def test_uninstall_with_nothing_there_creates_nothing(place):
    folder, options = place
    assert "are not in" in (await vaulterm("hooks", "uninstall", *options)).out
    assert not folder.exists()


async def test_claude_config_dir_is_followed(home):
    await vaulterm("hooks", "install", env={"CLAUDE_CONFIG_DIR": str(home / "other")})
    assert "agent-event working" in command_for(home / "other", "UserPromptSubmit")


async def test_hooks_on_this_computer_load_no_ssh_library():
    ran = await vaulterm("hooks", "install", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (ran.status, "claude_settings" in ran.err, "asyncssh" in ran.err) == (0, True, False)


async def test_host_is_left_alone_without_a_yes(sshd):
    save_hosts(sshd, web={})
    for answer in (b"", b"n\n"):
        assert (await vaulterm("hooks", "install", "--host", "web", stdin=answer)).status == 1
    assert sshd.logins() == 0


async def test_a_container_is_refused_and_its_host_left_alone(sshd):
    save_hosts(sshd, web={})
    refused = await vaulterm("hooks", "install", "--host", "docker://api@web", "--yes")
    assert (refused.status, "is a container" in refused.err, sshd.logins()) == (1, True, 0)


async def test_host_without_sftp_is_one_sentence(tmp_path):
    with Sshd(tmp_path, options={"Subsystem": None}) as server:
        save_hosts(server, web={})
        refused = await vaulterm("hooks", "install", "--host", "web", "--yes")
    assert refused.status == 1
    assert "over SFTP" in refused.err


async def test_host_with_one_session_gets_its_hooks(tmp_path):
    with Sshd(tmp_path, options={"MaxSessions": 1}) as server:
        save_hosts(server, web={})
        added = await vaulterm("hooks", "install", "--host", "web", "--yes")
    assert (added.status, added.out[:5], added.err) == (0, "Added", "")


async def sequence_of(*command, fields):
    ran = await run(*command, stdin=fields.encode())
    assert (ran.status, ran.err) == (0, "")
    sequence = json.loads(ran.out)["terminalSequence"]
    # What Claude Code lets a hook write: progress and notifications, and no status report.
    assert re.fullmatch(r"(\x1b](9;4;\d|777;notify;[^\x00-\x1f\x7f]*)\x07)+", sequence)
    return sequence


async def test_hook_on_a_host_drives_the_pane_through_the_terminal(sshd):
    save_hosts(sshd, web={})
    assert (await vaulterm("hooks", "install", "--host", "web", stdin=b"y\n")).status == 0
    asking = {"message": "Plan is ready", "notification_type": "permission_prompt"}
    reminder = {"message": "Claude needs your permission", "notification_type": "idle_prompt"}
    steps = [
        ("UserPromptSubmit", {}, ("running", None)),
        ("Notification", asking, ("needs_you", "question")),
        ("UserPromptSubmit", {}, ("running", None)),
        ("Stop", {}, ("needs_you", "finished")),
        ("Stop", {"background_tasks": [{"status": "running"}]}, ("running", None)),
        ("Stop", {"background_tasks": []}, ("needs_you", "finished")),
        ("UserPromptSubmit", {}, ("running", None)),
        ("Notification", reminder, ("needs_you", "finished")),
        ("UserPromptSubmit", {}, ("running", None)),
        ("StopFailure", {"last_assistant_message": "API Error: 529"}, ("needs_you", "finished")),
    ]
    async with serving() as app:
        pane = await app.open("web")
        await app.ok("POST /api/panes/p1/send", text="(exec -a claude sleep 100)\r")
        await until(lambda: pane.status.agent)
        await app.open()
        for event, fields, expected in steps:
            command = command_for(sshd.home / ".claude", event)
            sequence = await sequence_of("sh", "-c", command, fields=json.dumps(fields))
            with open(f"/dev/{pane.report.tty.removeprefix('/dev/')}", "w") as tty:
                tty.write(sequence)
            await until(
                lambda e=expected: (pane.status.state, pane.status.reason) == e, lambda: pane.status
            )
        assert pane.status.mark == "failed" and pane.status.note.endswith("API Error: 529")
    assert [mark for _, mark, *_ in app.window.notifications][:1] == ["waiting"]


@pytest.mark.parametrize("shell", [("sh",), ("bash",), ("busybox", "sh")])
@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        (
            '{\n "message" : "Claude needs your leave: café %s"\n}',
            "Claude needs your leave: café %s",
        ),
        (r'{"message":"Run \"$(id)\u001b]0;x\u0007\""}', "Claude needs your answer: Run "),
        ('{"message":"Claude is waiting for your input"}', "Claude is waiting for your input"),
        ('{"message":"' + "é" * 5000 + '"}', "Claude needs your answer"),
        ("not JSON", "Claude needs your answer"),
    ],
    ids=["spaces", "escapes", "reminder by text", "long", "broken"],
)
async def test_any_message_stays_text(shell, fields, shown):
    sequence = await sequence_of(require(shell[0]), *shell[1:], SCRIPT, "waiting", fields=fields)
    assert sequence.endswith(f";{shown}\x07")


@pytest.mark.parametrize("shell", [("sh",), ("busybox", "sh")])
@pytest.mark.parametrize(
    ("tasks", "running"),
    [
        ([{"id": "a", "type": "subagent", "status": "running"}], True),
        ([{"command": 'test ] "}" \\', "status": "pending", "tags": []}], True),
        ([{"status": "completed"}, {"id": "b"}], True),
        ([{"status": "killed", "usage": {"tokens": 1}, "command": '{"status":"running"}'}], False),
        ([], False),
        (None, False),
    ],
)
async def test_a_stop_with_a_task_still_running_is_not_the_end(shell, tasks, running):
    said = 'See {"background_tasks": [{"status": "running"}]}'
    stop = {"last_assistant_message": said, "background_tasks": tasks, "session_crons": [{"id": 1}]}
    command = (require(shell[0]), *shell[1:], SCRIPT, "done")
    sequence = await sequence_of(*command, fields=json.dumps(stop, indent=1))
    assert ("9;4;3" in sequence, "waiting for your input" in sequence) == (running, not running)


async def test_a_hosts_own_claude_folder_is_followed(sshd):
    save_hosts(sshd, web={})
    with open(sshd.home / ".bashrc", "a") as rc:
        rc.write('\ncase $- in *i*) printf hi; export CLAUDE_CONFIG_DIR="$HOME/my claude";; esac\n')
    folder, elsewhere = sshd.home / "my claude", {"CLAUDE_CONFIG_DIR": "/not/the/hosts"}
    done = await vaulterm("hooks", "install", "--host", "web", "--yes", env=elsewhere)
    assert f"web:{folder}/settings.json" in done.out and not (sshd.home / ".claude").exists()
    assert await sequence_of("sh", "-c", command_for(folder, "Stop"), fields="{}")
    await vaulterm("hooks", "uninstall", "--host", "web", "--yes")
    assert json.loads((folder / "settings.json").read_text()) == {}
