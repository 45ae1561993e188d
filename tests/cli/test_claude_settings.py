import codecs
import json
import random

import pytest

from vaulterm.cli.hooks.claude_settings import SIGNATURE, Hook, edit
from vaulterm.client.instances import ClientError

HOOK = Hook("/opt/bin/vaulterm agent-event", SIGNATURE)
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
SETTINGS = {"model": "é\ud800", "n": 10**30, "hooks": {"Stop": [THEIRS], "PreToolUse": []}}
PLAIN = json.dumps(SETTINGS, indent=2)


def install(content, hook=HOOK):
    return edit(content, "settings.json", hook, install=True)


def uninstall(content):
    return edit(content, "settings.json", HOOK, install=False)


@pytest.mark.parametrize(
    "text",
    [PLAIN, "\ufeff" + PLAIN, PLAIN.replace("\n", "\r\n"), json.dumps(SETTINGS, indent="\t")],
    ids=["plain", "BOM", "CRLF", "tabs"],
)
def test_install_and_uninstall_keep_all_else(text):
    installed = install(text.encode())
    hooks = json.loads(installed)["hooks"]
    assert hooks["Stop"][0] == THEIRS
    commands = {
        event: groups[-1]["hooks"][0]["command"] for event, groups in hooks.items() if groups
    }
    assert {event: command.split()[2] for event, command in commands.items()} == {
        "Stop": "done",
        "StopFailure": "failed",
        "Notification": "waiting",
        "UserPromptSubmit": "working",
    }
    assert install(installed) is None
    assert uninstall(installed).rstrip() == text.replace("\\u00e9", "é").lstrip("\ufeff").encode()
    assert uninstall(text.encode()) is None


@pytest.mark.parametrize("content", [None, b"", b" \n", codecs.BOM_UTF8, b'{"hooks": null}'])
def test_nothing_there_is_a_fresh_start(content):
    assert json.loads(uninstall(install(content))) == {}


def test_moved_program_replaces_its_old_hooks():
    moved = Hook("'/my apps/vaulterm' agent-event", SIGNATURE)
    assert install(install(None, moved)) == install(None)


def test_hooks_of_an_earlier_version_are_brought_up_to_date():
    settings = json.loads(install(None))
    del settings["hooks"]["StopFailure"]
    settings["hooks"]["Notification"][0]["matcher"] = (
        "permission_prompt|idle_prompt|elicitation_dialog"
    )
    assert json.loads(install(json.dumps(settings).encode())) == json.loads(install(None))


def test_a_matcher_that_the_user_has_edited_stays():
    settings = json.loads(install(None))
    settings["hooks"]["Notification"][0]["matcher"] = "permission_prompt"
    assert install(json.dumps(settings).encode()) is None


def test_their_hook_in_our_group_stays():
    settings = json.loads(install(None))
    settings["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    assert json.loads(uninstall(json.dumps(settings).encode())) == {"hooks": {"Stop": [THEIRS]}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n  "a": 1,\n  // note\n}', "line 3, column 3"),
        (b'{"a": 1, "a": 2}', "'a' is there twice"),
        (b'{"a": 1e999}', "Out of range"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "hooks must be an object"),
        (b'{"hooks": {"Stop": ["x"]}}', "hooks.Stop must be"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "too deeply"),
    ],
    ids=range(8),
)
def test_file_that_could_lose_something_is_refused(content, cause):
    with pytest.raises(ClientError, match=f"settings.json.*{cause}"):
        install(content)


def test_any_shape_is_installed_into_or_refused():
    chance = random.Random(5)

    def shape(depth):
        keys = chance.sample(["hooks", "Stop", "Notification", "command"], chance.randint(0, 4))
        kind = chance.random() if depth else 1
        if kind < 0.5:
            return {key: shape(depth - 1) for key in keys}
        if kind < 0.8:
            return [shape(depth - 1) for _ in keys[:2]]
        return chance.choice([None, 0, "", "vaulterm agent-event done"])

    accepted = 0
    for _ in range(1000):
        try:
            installed = install(json.dumps(shape(6)).encode())
        except ClientError:
            continue
        accepted += 1
        assert install(installed) is None
        assert HOOK.command.encode() not in uninstall(installed)
    assert accepted > 100
