import asyncio
import contextlib
import os
import shlex
import signal
import sys

import pytest

from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.features.inbox import model
from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.workspace.errors import CommandError


def python(code):
    return f"{sys.executable} -S -c '{code}'"


async def test_boxes_are_ticked_and_submitted(inbox):
    await inbox.give("ask several")
    entry = await inbox.shows(lambda entry: entry.choices)
    assert [choice.ticked for choice in entry.choices] == [False, False, False, None]
    for label in ("Tests", "Types", "Lint", "Types", "Submit"):
        await inbox.pick(entry, label)
    await until(lambda: inbox.said == ["ask several", "Lint, Tests"], inbox.describe)


async def test_a_command_that_changed_after_it_was_read_is_not_approved(inbox):
    await inbox.give("long command")
    entry = await inbox.shows(lambda entry: entry.choices)
    inbox.pane.session.write(b"!")  # the stand-in swaps a line far above the question
    await until(lambda: "rm -rf /srv" in text_of(inbox.pane))
    with pytest.raises(CommandError, match="changed while you read it"):
        await inbox.pick(entry, "Yes")
    assert inbox.said == ["long command"]


async def test_a_key_pressed_twice_answers_once(inbox):
    await inbox.give("make a file")
    entry = await inbox.shows(lambda entry: entry.choices)
    first = inbox.reading.pick(entry, entry.choices[0])
    with pytest.raises(CommandError, match="answered already"):
        await AnswerSender(entry).pick(inbox.reading.excerpt, entry.choices[1])
    await first
    with pytest.raises(CommandError, match="no longer being asked"):
        await inbox.pick(entry, "Yes")


async def test_the_same_words_asked_again_are_a_new_asking(inbox):
    again = 'print(end="\\033[H\\033[2J"); print(input("Go? [y/N] "), file=open("said", "a"))'
    inbox.enter(python(f"while True: {again}"))
    first = await inbox.shows(lambda entry: entry.choices)
    inbox.enter("n")  # as from another window
    second = await inbox.shows(lambda entry: entry.id != first.id)
    with pytest.raises(CommandError, match="no longer being asked"):
        await AnswerSender(first).reply("first")
    await AnswerSender(second).reply("second")
    await until(lambda: inbox.said == ["n", "second"], inbox.describe)


async def test_a_prompt_that_timed_out_and_came_again_is_a_new_asking(inbox, home):
    (home / "ask.py").write_text(
        "import signal\n"
        "def ask(*_): print(end='\\033[H\\033[2JGo? [y/N] ', flush=True)\n"
        "signal.signal(signal.SIGUSR1, ask); ask(); input()\n"
    )
    inbox.enter(f"{sys.executable} -S ask.py")
    first = await inbox.shows(lambda entry: entry.choices)
    os.kill(inbox.pane.status.pid, signal.SIGUSR1)
    await inbox.shows(lambda entry: entry.choices and entry.id != first.id)


async def test_enter_does_not_follow_a_prompt_once_other_keys_came_between(inbox):
    await inbox.give("wonder")
    entry = await inbox.shows(lambda entry: entry.takes_reply)
    sending = asyncio.ensure_future(inbox.reading.reply(entry, "make"))
    await until(lambda: "❯ make" in text_of(inbox.pane) or sending.done())
    inbox.pane.write(b" trouble")
    with pytest.raises(CommandError, match=r"Other keys came in between\. Only part"):
        await sending
    assert inbox.said == ["wonder"]


async def test_enter_does_not_follow_a_prompt_into_a_dialog(inbox):
    await inbox.give("wonder")
    entry = await inbox.shows(lambda entry: entry.takes_reply)
    sending = asyncio.ensure_future(inbox.reading.reply(entry, "ask several"))
    await until(lambda: "❯ ask several" in text_of(inbox.pane) or sending.done())
    inbox.pane.session.write(b"\r")  # unknown to the pane, as if the agent had gone on by itself
    with pytest.raises(CommandError, match="now asks something else"):
        await sending
    entry = await inbox.shows(lambda entry: entry.choices)
    assert not any(choice.ticked for choice in entry.choices)


async def test_a_prompt_for_one_turn_is_not_given_after_the_next(inbox):
    await inbox.give("wonder")
    first = await inbox.shows(lambda entry: entry.takes_reply)
    inbox.enter("wonder")
    await inbox.shows(lambda entry: entry.takes_reply and entry.id != first.id)
    with pytest.raises(CommandError, match="no longer waiting for a prompt"):
        await AnswerSender(first).reply("do it")


async def test_a_refused_reply_lists_its_entry_again_though_the_question_is_gone(inbox):
    inbox.enter(python('input("Name: ")'))
    entry = await inbox.shows(lambda entry: entry.question)
    inbox.reading.selection.update([], 0)
    inbox.reading.selection.return_to(entry)
    assert inbox.reading.entries == [entry]


async def test_a_prompt_is_not_sent_together_with_a_draft(inbox):
    await inbox.give("wonder")
    inbox.pane.write(b"drop all of ")
    entry = await inbox.shows(lambda entry: entry.takes_reply)
    with pytest.raises(CommandError, match="unsent text"):
        await inbox.reading.reply(entry, "it")
    assert inbox.said == ["wonder"]


async def test_keys_typed_ahead_are_no_part_of_an_answer(inbox):
    inbox.enter(python('input(); print(input("\\nGo? [y/N] "), file=open("said", "a"))'))
    await inbox.shows(lambda entry: entry.question)
    inbox.pane.write(b"\ry")
    await inbox.pick(await inbox.shows(lambda entry: entry.choices), "No")
    await until(lambda: inbox.said, inbox.describe)
    assert inbox.said == ["n"]


@pytest.mark.parametrize(
    ("options", "asked", "reply", "got"),
    [
        ("-n1", "Sure?", "y", "y"),
        ("-sn1", "Sure? [y/n]", "no", "n"),
        ("-sn1", "Press any key to continue", "x", "x"),
        ("-sn1", "Your pick:", "ab", "a"),
        ("-sn1", "Rotate the token?", "y", "y"),
        ("-e", "Sure? [y/n]", "no", "no"),
    ],
)
async def test_no_part_of_a_reply_is_left_for_the_next_question(inbox, options, asked, reply, got):
    script = f'read {options} -p "{asked} " a; echo; read -p "Drop? [Y/n] " b; echo $a,$b >said'
    inbox.enter(f"bash -c '{script}'")
    entry = await inbox.shows(lambda entry: entry.text == asked)
    refused = pytest.raises(CommandError, match="only the first key")
    with contextlib.nullcontext() if got == reply else refused:
        await inbox.reading.reply(entry, reply)
    await inbox.shows(lambda entry: entry.text == "Drop? [Y/n]")
    inbox.enter("later")
    await until(lambda: inbox.said, inbox.describe)
    assert inbox.said == [f"{got},later"]


@pytest.fixture
def behind_ssh(inbox, sshd):
    """Runs a bash script behind a second ssh, whose terminal the probe cannot examine."""

    def run(script):
        (sshd.home / "ask").write_text(f"{script}; echo $a,$b >{inbox.home}/said")
        arguments = shlex.join([require("ssh"), "-t", *sshd.host().ssh.arguments])
        (inbox.home / "hop").write_text(f"exec {arguments} bash ask")
        inbox.enter("sh hop")

    return run


async def test_behind_ssh_a_line_is_typed_whole_and_one_key_alone(inbox, behind_ssh):
    behind_ssh('read -p "Name: " a; read -sn1 -p "Pick: " b; echo; read -p "Also: " c; b=$b$c')
    await inbox.reading.reply(await inbox.shows(lambda entry: entry.text == "Name:"), "me")
    entry = await inbox.shows(lambda entry: entry.text == "Pick:")
    with pytest.raises(CommandError, match="only the first key"):
        await inbox.reading.reply(entry, "xy")
    await inbox.reading.reply(await inbox.shows(lambda entry: "Also:" in entry.text), "z")
    await until(lambda: inbox.said == ["me,xz"], inbox.describe)


async def test_behind_ssh_keys_typed_ahead_are_no_part_of_an_answer(inbox, behind_ssh):
    behind_ssh('read -p "Name: "; read -p "Go? [y/N] " a; read -sp "Password: " b')
    await inbox.shows(lambda entry: entry.question)
    inbox.pane.write(b"\ry")
    entry = await inbox.shows(lambda entry: "Go?" in entry.text)
    with pytest.raises(CommandError, match=r"Keys typed there .* Nothing was sent"):
        await inbox.reading.reply(entry, "n")
    inbox.pane.write(b"\rstray ")
    await inbox.reading.reply(await inbox.shows(lambda entry: entry.secret), "hunter2")
    await until(lambda: inbox.said == ["y,hunter2"], inbox.describe)


async def test_behind_ssh_a_hidden_line_is_typed_whole_after_one_key(inbox, behind_ssh):
    behind_ssh('read -n1 -p "Sure? " a; echo; read -sp "Retype: " b')
    await inbox.shows(lambda entry: entry.question)
    inbox.pane.write(b"y")
    await inbox.reading.reply(await inbox.shows(lambda entry: entry.text == "Retype:"), "1234")
    await until(lambda: inbox.said == ["y,1234"], inbox.describe)


@pytest.mark.parametrize("echo", ["x", r"${c}ill\b\b\b"], ids=["mask", "suggestion"])
async def test_a_line_is_typed_whole_whatever_its_echo_looks_like(inbox, home, echo):
    keys = f'while read -sn1 c && [ "$c" ]; do a+=$c; printf "{echo}"; done'
    (home / "ask").write_text(f'printf "Name: "; {keys}; echo $a >said')
    inbox.enter("bash ask")
    await inbox.reading.reply(await inbox.shows(lambda entry: entry.question), "bob")
    await until(lambda: inbox.said == ["bob"], inbox.describe)


async def ask_in_another_pane(registry):
    pane = await at_prompt(registry)
    registry.window.set_covered(True)
    pane.write(f"{python('input(chr(63))')}\r".encode())
    await until(lambda: pane.status.questions, lambda: text_of(pane))
    return pane


async def test_a_follow_up_keeps_its_place_and_the_selection(inbox, registry, monkeypatch):
    monkeypatch.setattr(model, "AFTER_PICK_SECONDS", 60)
    inbox.enter(python('input("First? [y/N] "); input("Second? [y/N] ")'))
    entry = await inbox.shows(lambda entry: entry.choices)
    other = await ask_in_another_pane(registry)
    await inbox.pick(entry, "Yes")
    entry = await inbox.shows(lambda entry: not entry.text.startswith("First"))
    assert entry.text.startswith("Second") and inbox.reading.entries[0] == entry
    await inbox.pick(entry, "Yes")
    await inbox.shows(lambda entry: entry.pane is other)  # as soon as the program has left


async def test_after_a_typed_reply_nothing_else_is_chosen_for_the_user(inbox, registry):
    inbox.enter(python('input("Name: ")'))
    entry = await inbox.shows(lambda entry: entry.question)
    other = await ask_in_another_pane(registry)
    await inbox.reading.reply(entry, "me")
    await until(lambda: inbox.pane.status.kind == "shell")
    inbox.reading.refresh()
    assert inbox.reading.entry is None
    assert [each.pane for each in inbox.reading.entries] == [other]


@pytest.mark.parametrize(
    ("code", "hidden"),
    [("import getpass; x = getpass.getpass()", True), ('x = input("Password: ")', False)],
)
async def test_a_reply_is_called_hidden_only_if_it_is(inbox, code, hidden):
    inbox.enter(python(f'{code}; print("got", len(x))'))
    entry = await inbox.shows(lambda entry: entry.question)
    assert entry.secret and entry.question.echo_off == hidden
    await inbox.reading.reply(entry, "hunter2")
    await until(lambda: "got 7" in text_of(inbox.pane), inbox.describe)
    assert ("hunter2" not in text_of(inbox.pane)) == hidden


@pytest.mark.parametrize(
    ("box", "label", "secret"),
    [
        ("passwordbox", "For the vault", True),
        ("inputbox", "API key", True),
        ("inputbox", "Name", False),
    ],
)
async def test_a_reply_to_a_box_that_asks_for_a_secret_is_concealed(inbox, box, label, secret):
    inbox.enter(f"{require('whiptail')} --{box} '{label}' 10 40 2>said")
    entry = await inbox.shows(lambda entry: entry.takes_reply)
    assert (entry.secret, entry.question.echo_off) == (secret, False)
    await inbox.reading.reply(entry, "abc")
    await until(lambda: inbox.said == ["abc"], inbox.describe)


async def test_a_password_is_not_sent_to_a_program_that_gave_up(inbox):
    waits = "import getpass, signal, time; signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)"
    (inbox.home / "ask.py").write_text(
        f"{waits}\ntry: getpass.getpass()\nexcept ZeroDivisionError: open('gave-up', 'w')\n"
        "time.sleep(60)\n"
    )
    inbox.enter(f"{sys.executable} -S ask.py")
    entry = await inbox.shows(lambda entry: entry.question)
    os.kill(inbox.pane.status.pid, signal.SIGUSR1)
    await until((inbox.home / "gave-up").exists)
    with pytest.raises(CommandError, match="Nothing was sent"):
        await inbox.reading.reply(entry, "hunter2")


async def test_a_prompt_for_an_agent_that_died_does_not_reach_the_shell(inbox):
    await inbox.give("wonder")
    entry = await inbox.shows(lambda entry: entry.takes_reply)
    os.kill(inbox.pane.status.pid, signal.SIGKILL)
    with pytest.raises(CommandError, match=r"no longer (there|waiting)"):
        await inbox.reading.reply(entry, "touch ran")


@pytest.mark.parametrize("text", ["one\rtouch ran", "\x1b[201~", "\x03"])
async def test_a_reply_is_one_line_of_text(inbox, text):
    inbox.enter(python('input("Name: ")'))
    entry = await inbox.shows(lambda entry: entry.question)
    with pytest.raises(CommandError, match="one line"):
        await inbox.reading.reply(entry, text)


async def test_it_lists_all_that_the_chip_counts_with_questions_first(inbox, registry):
    await inbox.give("wonder")
    await inbox.shows(lambda entry: entry.mark == "done")
    lines = (r"printf '\e]9;4;2\a'; sleep 60", r"printf '\e]9;Look\a'; sleep 60")
    for line in (*lines, python('input("Name: ")')):
        pane = await at_prompt(registry)
        registry.window.set_covered(True)
        pane.write(f"{line}\r".encode())
        await until(lambda pane=pane: pane.status.mark, lambda pane=pane: text_of(pane))
    inbox.reading.refresh()
    entries, attention = inbox.reading.entries, registry.app[InboxFeature]
    assert [entry.text for entry in entries] == ["Name:", "Look", "Failed", "Finished"]
    assert {entry.pane for entry in entries} == {news.pane for news in attention.news()}

    for entry in entries:
        entry.dismiss()
    inbox.reading.refresh()
    assert [entry.text for entry in inbox.reading.entries] == ["Name:"]
    assert len(attention.news()) == 1


async def test_a_question_redrawn_with_another_number_is_another_question(inbox):
    ask = r'printf "\033[H\033[2JDelete backup $n? [y/N] "; read a; echo $n$a >>said'
    inbox.enter(f"sh -c 'for n in 1 2; do {ask}; done'")
    await inbox.pick(await inbox.shows(lambda entry: "backup 1" in entry.text), "No")
    await inbox.pick(await inbox.shows(lambda entry: "backup 2" in entry.text), "Yes")
    await until(lambda: inbox.said == ["1n", "2y"], inbox.describe)
