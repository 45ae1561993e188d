"""A shell with no integration is Running from Enter until its prompt is back."""

import asyncio

import pytest

from tests.smart.playing import Play, chain
from tests.support.app import save_host
from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.smart.events import TmuxPane, TtyReading

SECONDS = 4  # for which each line is kept running
POSIX = [
    "for i in $(seq 9000); do echo $i; sleep 0.03; [ -e stop ] && break; done",
    "while [ ! -e stop ]; do printf .; /bin/true; done",
    "until [ -e stop ]; do :; done",
    "sleep 0.2; " * 12 + "cat later",
]
FISH = [
    "for i in (seq 9000); echo $i; sleep 0.03; test -e stop; and break; end",
    "while not test -e stop; printf .; /bin/true; end",
    "while not test -e stop; end",
    POSIX[-1],
]
SHELLS = {
    "bash": ("--norc", POSIX),
    "zsh": ("-f", POSIX),
    "fish": ("-N", FISH),
    "dash": ("", POSIX),
}


@pytest.mark.parametrize("shell", SHELLS)
async def test_a_line_runs_until_it_ends_here_and_at_80_ms(registry, sshd, tmp_path, shell):
    options, lines = SHELLS[shell]

    async def check(number, line, *host):
        folder = tmp_path / f"{number}{len(host)}"
        folder.mkdir()
        pane = await at_prompt(registry, *host)

        def is_idle():
            return pane.status.settled and pane.status.state == "idle"

        def described():
            return f"{host} {line}\n{pane.status}\n{pane.report}\n{text_of(pane)}"

        start = f"cd {folder}; mkfifo later; exec nice -n 19 {require(shell)} {options}\r"
        pane.write(start.encode())
        await until(lambda: is_idle() and pane.status.cwd == str(folder), described)
        pane.write(f"{line}\r".encode())
        await until(lambda: pane.status.state == "running" or is_idle(), described)
        for _ in range(SECONDS * 20):
            assert (pane.status.state, pane.status.mark) == ("running", None), described()
            await asyncio.sleep(0.05)
        (folder / "stop").touch()
        if "later" in line:
            await asyncio.to_thread((folder / "later").write_text, "")
        await until(is_idle, described)

    with FaultyProxy(sshd.port, delay=0.04) as proxy:
        save_host(sshd, port=proxy.port)
        cases = [(*each, *host) for each in enumerate(lines) for host in ((), ("web",))]
        await asyncio.gather(*(check(*case) for case in cases))


@pytest.mark.parametrize(
    ("prompt", "taken"), [("\x1b[?2004hweb: ", "\r\n\x1b[?2004l\r"), ("$ ", "\r\n")]
)
def test_the_prompt_decides_where_the_terminal_cannot_be_examined(prompt, taken):
    play = Play().prints(prompt).runs().at(1).types().prints(taken)
    for second in range(2, 30):
        play.at(second).prints(f"{second}\r\n").runs(*["sleep 1"] * (second % 3 == 0))
        play.expect(state="running", mark=None)
    play.prints(prompt).at(30).runs().expect(state="idle", mark="done")


def test_a_long_loop_of_builtins_is_news_when_it_ends():
    play = Play().runs().at(1).types()
    play.at(2).runs(reading=TtyReading("none", None, 2)).expect(state="running")
    play.at(20).runs(reading=TtyReading("blocked", None, 20)).expect(state="idle", mark="done")


def test_a_loop_runs_between_its_commands_in_tmux():
    def look(play, at, reader, *front):
        pane = TmuxPane("%1", "w", True, "", "/", front, reading=TtyReading(reader, None, at))
        return play.at(at).runs("tmux", tmux=(pane,))

    play = look(Play(), 1, "none")
    look(play, 9, "none", *chain("sleep 1", first=20))
    look(play, 15, "none").expect(state="running", mark=None)
    look(play, 16, "blocked").expect(state="idle", mark="done")
