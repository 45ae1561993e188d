import base64
import json
import os
import re
import sys

import pytest

from tests.support.waiting import until
from vaulterm.notify.notifier import MAX_QUEUED, Notification, RateLimiter

FOOT = {"TERM": "foot"}


@pytest.fixture(autouse=True)
def linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")


@pytest.mark.parametrize(
    ("environ", "route"),
    [
        ({"TERM_PROGRAM": "iTerm.app"}, "OSC 9"),
        ({"TERM_PROGRAM": "ghostty", "TERM": "xterm-kitty"}, "OSC 777"),
        ({"TERM_PROGRAM": "cmux"}, "OSC 777"),
        ({"TERM_PROGRAM": "WezTerm"}, "OSC 777"),
        ({"TERM": "xterm-ghostty", "KITTY_WINDOW_ID": "1"}, "OSC 777"),
        ({"TERM": "foot-extra"}, "OSC 777"),
        ({"TERM": "xterm-kitty"}, "OSC 99"),
        ({"TERM_PROGRAM": "tmux", "TERM": "screen", "KITTY_WINDOW_ID": "1"}, "OSC 99"),
        ({"TMUX": "x", "ITERM_SESSION_ID": "1"}, "OSC 9"),
        ({"TERM": "xterm", "DBUS_SESSION_BUS_ADDRESS": "unix:path=/none"}, "desktop"),
        ({"TERM": "xterm"}, "bell"),
    ],
)
async def test_the_terminal_is_recognised(rig, environ, route):
    assert rig(environ).target.route_name("auto") == route


@pytest.mark.parametrize(
    ("environ", "title", "expected"),
    [
        ({"TERM_PROGRAM": "iTerm.app"}, "make failed", b"\x1b]9;make failed: web\a"),
        ({"TERM_PROGRAM": "iTerm.app"}, "4;1;50", b"\x1b]9; 4;1;50: web\a"),
        (FOOT, "a; b", b"\x1b]777;notify;a, b;web\a"),
        ({**FOOT, "TMUX": "x"}, "a", b"\x1bPtmux;\x1b\x1b]777;notify;a;web\a\x1b\\"),
        ({**FOOT, "STY": "x"}, "a", b"\x1bP\x1b]777;notify;a;web\a\x1b\\"),
        ({}, "a", b"\a"),
    ],
)
async def test_what_is_written(rig, environ, title, expected):
    made = rig(environ)
    made.post("p", "failed", title, "web")
    assert made.written == [expected]


async def test_kitty_gets_three_steps_and_a_click_goes_to_the_pane(rig):
    made = rig({"TERM": "xterm-kitty"})
    made.post("p7", "waiting", "Claude Code needs you", "é?")
    steps = re.findall(r"\x1b]99;i=(\w+):d=(\d)[^;]*;([^\x1b]*)\x1b\\", made.written[0].decode())
    texts = [(done, base64.b64decode(payload).decode()) for _id, done, payload in steps]
    assert texts == [("0", "Claude Code needs you"), ("0", "é?"), ("1", "")]
    (identifier,) = {step[0] for step in steps}
    made.notifier.on_click("another")
    made.notifier.on_click(identifier)
    assert made.clicked == ["p7"]


async def test_payloads_are_cleaned_and_cut(rig):
    made = rig(FOOT)
    made.post("p", "done", "a\a\x1b]52;c;x\x9c\u202e", "\n\udcff" + "x" * 100_000)
    text = made.written[0].decode()
    assert text[1:-1].isprintable() and len(text) < 400


@pytest.mark.parametrize(
    ("section", "switch", "sent"),
    [
        ("notifications", "waiting", ["failed", "done"]),
        ("notifications", "failed", ["waiting", "done"]),
        ("notifications", "finished", ["waiting", "failed"]),
        ("smart_panes", "notify", []),
        ("smart_panes", "detect", []),
    ],
)
async def test_switches(rig, section, switch, sent):
    made = rig(FOOT)
    made.set(section, **{switch: False})
    for mark in ("waiting", "failed", "done"):
        made.post(mark, mark, mark, "")
    assert [data.decode().split(";")[2] for data in made.written] == sent


async def test_the_route_can_be_chosen(rig):
    bell, terminal = rig(FOOT), rig({})
    bell.set("notifications", route="bell")
    terminal.set("notifications", route="terminal")
    for made in (bell, terminal):
        made.post("p", "done", "a", "b")
    assert (bell.written, terminal.written) == ([b"\a"], [b"\x1b]777;notify;a;b\a"])


async def test_nothing_is_sent_when_output_is_not_a_terminal(rig):
    made = rig(FOOT, has_window=False)
    made.post("p", "done", "a", "b")
    assert (made.written, made.target.route_name("auto")) == ([], "none")


async def test_overflow_is_merged_into_the_next_one_with_questions_first(rig, monkeypatch):
    monkeypatch.setattr("vaulterm.notify.notifier.PERIOD_SECONDS", 1.0)
    made = rig(FOOT)
    for number in range(7):
        made.post(f"p{number}", "done", f"job {number} finished", "")
    made.post("seen", "waiting", "seen meanwhile", "")
    made.post("bad", "failed", "make failed", "exit code 2")
    made.post("agent", "waiting", "Codex needs you", "Run it?")
    made.notifier.withdraw("seen")
    await until(lambda: len(made.written) == 7)
    merged = "Codex needs you (+2 more);Run it? | make failed | job 6 finished"
    assert made.written[6].decode() == f"\x1b]777;notify;{merged}\a"


def test_no_minute_holds_more_than_six_and_nothing_is_lost():
    limiter, sent, told = RateLimiter(), [], 0
    for second in range(400):
        if second < 300:
            limiter.add(Notification(str(second), "done", "t", ""))
        if notification := limiter.take(second, lambda _mark: True):
            sent.append(second)
            told += 1 + sum(map(int, re.findall(r"\d+", notification.title)))
    assert min(later - earlier for earlier, later in zip(sent, sent[6:], strict=False)) == 60
    assert (told, limiter.delay(400)) == (300, None)


def test_a_full_queue_keeps_its_questions():
    limiter = RateLimiter()
    for number in range(MAX_QUEUED + 5):
        limiter.add(Notification(str(number), "done", "t", ""))
    limiter.add(Notification("agent", "waiting", "asks", ""))
    limiter.add(Notification("agent", "done", "less urgent", ""))
    assert limiter.take(0, lambda _mark: True).title == f"asks (+{MAX_QUEUED - 1} more)"


async def test_on_macos_the_texts_are_arguments_of_osascript(rig, programs, monkeypatch):
    """osascript is a stand-in here, written from its manual."""
    monkeypatch.setattr(sys, "platform", "darwin")
    osascript = programs("osascript")
    rig({"PATH": os.environ["PATH"]}).post("p", "done", "-e", '" & quit & "')
    await until(lambda: (osascript() or [])[-3:] == ["--", "-e", '" & quit & "'])


async def test_the_command_gets_the_news_as_json_with_no_window(rig, programs):
    ran = programs("push")
    made = rig(FOOT | {"PATH": os.environ["PATH"]}, has_window=False)
    made.set("notifications", command=("push", "$(no shell)"))
    record = {"event": "news", "id": "p1", "mark": "done", "title": "make finished"}
    made.post("p1", "done", "make finished", "web", record)
    argument, line = await until(lambda: len(ran() or ()) == 2 and ran())
    assert (argument, json.loads(line)) == ("$(no shell)", record | {"body": "web"})
    assert made.written == made.problems == []


@pytest.mark.parametrize(("name", "said"), [("absent", "cannot be run"), ("push", "exit code 3")])
async def test_a_command_that_fails_is_told_of(rig, programs, name, said):
    programs("push", then="exit 3")
    made = rig({"PATH": os.environ["PATH"]})
    made.set("notifications", command=(name,))
    made.post("p1", "done", "make finished", "")
    (problem,) = await until(lambda: made.problems)
    assert name in problem and said in problem
