"""A kept pane on a bad link comes to show the true screen, and loses no line."""

import asyncio
import re
import subprocess

import psutil
import pytest

from tests.support.hubs import is_running
from tests.support.kept import keeping_sshd, skip_on_tmux_3_2, sockets, tmux, true_screen
from tests.support.proxy import FaultyProxy
from tests.support.waiting import PATIENCE, until
from vaulterm.terminal.gaps import LOST_OUTPUT_NOTICE
from vaulterm.terminal.rows.cells import plain
from vaulterm.transport.shells.kept.sessions import end_session

WAIT = "until [ -e go ]; do sleep .05; done; rm go"


class Far:
    """A server behind the faulty proxy."""

    def __init__(self, shells, sshd, proxy):
        self.shells, self.sshd, self.proxy = shells, sshd, proxy

    async def open(self, integration=False, **request):
        host = self.sshd.host(
            port=self.proxy.port, keep_session=True, shell_integration=integration
        )
        self.link = self.shells.links.link(host)
        return await self.shells.open(host, smart=integration, **request)

    async def run(self, shell, line):
        shell.type(f"{line}; touch ran")
        await self._ran()
        await self.level(shell)

    async def while_away(self, shell, line, meanwhile=lambda: None):
        shell.type(f"echo wait$?; {WAIT}; {line}; touch ran")
        await shell.until(lambda: "wait0" in shell.emulator.screen_text()[-30:])
        await asyncio.sleep(0.4)  # not needed to pass: it lets the pane learn its exact position
        returns = len(shell.replaced)
        self.proxy.refuse()
        self.proxy.cut()
        await shell.becomes("reconnecting")
        (self.sshd.home / "go").touch()
        await self._ran()
        meanwhile()
        self.proxy.restore()
        self.link.retry_now()
        await shell.until(lambda: len(shell.replaced) > returns)

    async def level(self, shell):
        def is_level():
            return not shell.in_gap and shell.emulator.screen_text() == true_screen(self.sshd)

        await until(
            is_level, lambda: f"{shell.emulator.screen_text()}\n{true_screen(self.sshd)}", 60
        )

    async def _ran(self):
        await until((self.sshd.home / "ran").exists)
        (self.sshd.home / "ran").unlink()


@pytest.fixture
def far(shells, tmp_path):
    with keeping_sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as proxy:
        yield Far(shells, sshd, proxy)


def numbers(shell):
    return [int(number) for number in re.findall(r"^(\d+)\b", shell.shown.text, re.MULTILINE)]


async def test_a_flood_on_a_narrow_link_ends_by_itself_with_every_line(far):
    (far.sshd.home / "log").write_text("".join(f"{n} {'x' * 94}\n" for n in range(9000)))
    shell = await far.open(columns=140)
    far.proxy.bandwidth, far.proxy.delay = 4e6, 0.02
    shell.type("cat log")
    await shell.shows("100 x")
    shell.type("echo typed$?")
    await shell.until(lambda: "typed0" in shell.emulator.screen_text())
    await far.level(shell)
    found = re.findall(r"(\d+) x", shell.shown.text.replace("echo typed$?\n", ""))
    assert found == [str(number) for number in range(9000)]


async def test_ctrl_c_in_a_flood_shows_the_screen_before_the_history(far):
    shell = await far.open()
    far.proxy.bandwidth = 2e6
    shell.type("seq -f '%.0f is a line that is long enough to count' 1e9")
    await shell.until(lambda: shell.in_gap)
    shell.session.write(b"\x03")
    shell.type("echo back$?")
    await shell.until(lambda: "back130" in shell.emulator.screen_text())
    assert shell.in_gap
    far.proxy.bandwidth = None
    await far.level(shell)
    last = numbers(shell)[-9000:-1]
    assert last == list(range(last[0], last[0] + 8999))


async def test_a_stall_while_rejoining_gives_the_same_shell(far, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.machines.ssh_pipes.TRIAL_SECONDS", 1)
    monkeypatch.setattr("vaulterm.transport.shells.kept.shell.SLOW_GREETING_SECONDS", 1)
    shell = await far.open()
    pid = await shell.ask("$$")
    far.proxy.delay = 0.1
    far.proxy.cut()
    await until(lambda: far.sshd.logins() == 2 and far.link.state == "connected")
    await asyncio.sleep(0.25)  # the channel is open, and keep.sh is on its way
    far.proxy.stall()
    await asyncio.sleep(5)  # past all of KeptShell's waits for keep.sh
    far.proxy.restore()
    await shell.until(lambda: shell.replaced)
    assert await shell.ask("$$") == pid
    assert len(sockets(far.sshd)) == 1
    assert not shell.notes


@pytest.mark.parametrize("joined_elsewhere", [False, True])
async def test_a_pane_closed_offline_ends_its_shell_later_unless_another_took_it(
    far, joined_elsewhere
):
    closed, other = await far.open(), await far.open()
    name = closed.session.kept_id
    far.proxy.refuse()
    far.proxy.cut()
    await closed.becomes("reconnecting")
    await closed.session.close()
    if joined_elsewhere:
        host = far.sshd.host(name="elsewhere", keep_session=True)
        await (await far.shells.open(host, kept_id=name)).session.close(keep=True)
    far.proxy.restore()
    far.link.retry_now()
    await other.becomes("connected")
    if joined_elsewhere:
        async with asyncio.timeout(PATIENCE):
            while await far.shells.sessions.unattached(other.session) != [name]:
                await asyncio.sleep(0.05)
    await until(lambda: len(sockets(far.sshd)) == 1 + joined_elsewhere)


async def test_a_pane_closed_on_a_silent_link_ends_its_shell_when_the_link_is_back(far):
    closed, _ = await far.open(), await far.open()
    far.proxy.stall()
    await closed.session.close()
    far.proxy.cut()
    far.proxy.restore()
    await until(lambda: len(sockets(far.sshd)) == 1)


async def test_ending_a_session_that_a_sleeping_laptop_holds_leaves_no_tmux(far):
    shell = await far.open()
    server = psutil.Process(int(tmux(far.sshd, "display-message", "-p", "#{pid}")))
    shell.type("seq 1e9")
    await shell.shows("1000")
    far.proxy.stall()
    await asyncio.sleep(0.5)  # not needed to pass: it lets the client's pipe fill
    elsewhere = far.shells.machines.of(far.sshd.host(name="elsewhere"))
    assert await end_session(elsewhere, shell.session.kept_id)
    await until(lambda: not is_running(server))
    far.proxy.restore()
    assert "was ended" in (await shell.becomes("closed")).problem


async def test_a_relaunch_before_the_network_is_up_joins_with_no_key(far):
    first = await far.open()
    pid, name, host = await first.ask("$$"), first.session.kept_id, far.link.host
    await first.session.close(keep=True)
    await until(lambda: far.link.state == "idle")
    far.proxy.refuse()
    second = far.shells.start(host, kept_id=name)
    await second.becomes("reconnecting")
    far.proxy.restore()
    await second.becomes("connected")
    assert await second.ask("$$") == pid


async def test_a_blip_keeps_more_lines_than_tmux_has_and_their_marks(far):
    shell = await far.open(integration=True, lines=60_000)
    for first in range(1, 50_000, 10_000):
        shell.type(f"seq {first} {first + 9999}")
        await shell.until(lambda last=str(first + 9999): last in shell.emulator.screen_text())
    prompts = shell.emulator.prompt_lines(0, 20_000)
    await far.while_away(shell, "seq 50001 50500")
    assert numbers(shell) == list(range(1, 50_501))
    assert shell.emulator.prompt_lines(0, 20_000)[:3] == prompts[:3]


@pytest.mark.parametrize("engine", ["ghostty", "pyte"])
@pytest.mark.parametrize(
    "printing",
    [
        ":",
        "yes same | head -300",
        "seq 40; seq 40; seq 40",
        "yes '' | head -100",
        r"printf '\033[31m%0300d\033[m\t日本\n' $(seq 90)",
        "yes 日本語のテキスト | head -2000 | tr -d '\\n'; echo",
    ],
)
async def test_what_a_gap_repeats_is_neither_lost_nor_doubled(far, printing, engine):
    shell = await far.open(engine=engine)
    await far.run(shell, f"seq 30; {printing}")
    await far.while_away(shell, printing)
    await far.level(shell)
    truth = tmux(far.sshd, "capture-pane", "-p", "-J", "-S", "-").rstrip().splitlines()
    assert [line.split() for line in shell.shown.text.split("\n")] == [row.split() for row in truth]


@pytest.mark.parametrize("size", [(50, 24), (120, 24), (80, 10), (80, 60)])
async def test_a_resize_while_away_loses_no_line(far, size):
    shell = await far.open()
    await far.run(shell, "seq -f '%g %%s' 200 | sed s/%s/$(printf %060d 0)/")
    await far.while_away(shell, "seq 201 260", lambda: shell.resize(*size))
    await far.level(shell)
    assert numbers(shell) == list(range(1, 261))


async def test_a_cleared_screen_does_not_double_the_history(far):
    shell = await far.open(integration=True)
    await far.run(shell, "seq 100")
    shell.session.write(b"\x0c")
    await far.while_away(shell, ":")
    assert len(numbers(shell)) == len(set(numbers(shell))) > 70


async def test_more_than_tmux_holds_leaves_a_sign_and_what_the_pane_had(far):
    shell = await far.open(scrollback=0, lines=10_000)
    await far.run(shell, "seq 100")
    await far.while_away(shell, "seq 101 9000")
    found = numbers(shell)
    assert found == [*range(1, 101), *range(found[100], 9001)]
    assert plain(LOST_OUTPUT_NOTICE) in shell.shown.text


async def test_a_bell_while_away_rings_once_and_one_that_was_heard_does_not(far):
    shell = await far.open()

    def bells():
        return re.sub(rb"\x1b\][^\a]*\a", b"", shell.output).count(b"\a")

    await far.run(shell, r"printf '\a'")
    await far.while_away(shell, ":")
    assert bells() == 1
    await far.while_away(shell, r"printf '\a\a'")
    assert bells() == 2
    await far.while_away(shell, ":")
    assert bells() == 2


async def test_paste_is_bracketed_again_at_the_prompt_after_a_gap(far):
    shell = await far.open()
    await far.run(shell, ":")
    far.proxy.delay = 0.05
    shell.type("sh -c 'echo wait$?; until [ -e go ]; do sleep .05; done'")
    await until(lambda: tmux(far.sshd, "show-options", "-wv", "@program") == "sh\n")
    assert not shell.emulator.modes.bracketed_paste
    far.proxy.stall()
    (far.sshd.home / "go").touch()
    await until(
        lambda: "bash" in tmux(far.sshd, "display-message", "-p", "#{pane_current_command}")
    )
    far.proxy.cut()
    far.proxy.restore()
    await shell.until(lambda: shell.replaced)
    assert shell.emulator.modes.bracketed_paste


async def test_last_words_arrive_on_a_narrow_link(far):
    skip_on_tmux_3_2("loses exit codes")
    shell = await far.open()
    far.proxy.bandwidth = 4e6
    shell.type("seq 60000; sleep .2; exit")
    assert (await shell.becomes("closed")).exit_code == 0
    assert numbers(shell)[-9000:] == list(range(51_001, 60_001))


async def test_the_forwarded_agent_works_after_a_reconnection(far):
    path = far.sshd.tmux_folder / "own-agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as agent:
        try:
            await until(path.exists)
            environment = {"SSH_AUTH_SOCK": str(path)}
            subprocess.run(
                ["/usr/bin/ssh-add", "-q", far.sshd.key_file], env=environment, check=True
            )
            host = far.sshd.host(
                port=far.proxy.port, keep_session=True, forward_agent=True, identity_agent=str(path)
            )
            shell = await far.shells.open(host)
            assert await shell.ask("$(ssh-add -l | grep -c ED25519)") == "1"
            far.proxy.cut()
            await shell.until(lambda: shell.replaced)
            assert await shell.ask("$(ssh-add -l | grep -c ED25519)") == "1"
        finally:
            agent.terminate()


async def test_pastes_that_meet_joins_do_not_crash_tmux(far):
    views = [await far.open()]
    pid, name = await views[0].ask("$$"), views[0].session.kept_id
    views[0].type("stty -icanon -echo; cat >/dev/null")

    async def paste():
        while True:
            for view in views[-2:]:
                view.session.write(b"x" * 100)
            await asyncio.sleep(0.001)

    pasting = asyncio.create_task(paste())
    for _ in range(6):
        views.append(await far.open(kept_id=name))  # as another computer would
    for _ in range(2):
        far.proxy.cut()
        await views[-1].becomes("reconnecting")
        await views[-1].becomes("connected")
    pasting.cancel()
    assert tmux(far.sshd, "display-message", "-p", "#{pane_pid}").strip() == pid
