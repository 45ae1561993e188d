import os
import shlex
import signal
import sys
import time

import pytest

from tests.support.programs import require
from tests.support.sshd import Sshd
from vaulterm.smart.events import Process, TtyMode, TtyReading
from vaulterm.transport.probe import script_client
from vaulterm.transport.probe.process_trees import ProcessTree
from vaulterm.transport.probe.script_client import ProbeRecord, ProbeRecords
from vaulterm.transport.probe.tty_readers.evidence import ReaderEvidence
from vaulterm.transport.probe.tty_readers.schedule import TtySchedule, WaitHint
from vaulterm.transport.scripts import remote_script

FOREVER, ADDRESS = 2**32 - 1, 0x7FFC0000


def call(place, *arguments):
    """A thread's row, with its system call if that may be read."""
    words = [hex(each) for each in (*arguments, 0, 0, 0, 0, 0)[:6]]
    return f"{place} 0 {' '.join(words)}" if arguments else place


def found(threads, holds=(), *, mode="icanon echo", epolled=False):
    opened = enumerate(["/dev/pts/1", *holds])
    records = [
        ProbeRecord("mode", f"7 {mode}"),
        ProbeRecord("threads", "7 " + "".join(f"\n{7 + i} {row}" for i, row in enumerate(threads))),
        ProbeRecord("descriptors", "\n".join(f"lrwx 1 /proc/7/fd/{n} -> {to}" for n, to in opened)),
        ProbeRecord("epolled", "/proc/7/fdinfo/9:tfd:   0 events:   19" * epolled),
    ]
    return (
        ReaderEvidence(ProbeRecords(records), 0)
        .reading("/dev/pts/1", [Process(7, 1, ("tool",))])
        .reader
    )


READ, SOCKET = call("wait_woken", 0), ["socket:[1]"]


@pytest.mark.parametrize(
    ("reader", "threads", "holds"),
    [
        ("blocked", [READ], []),
        ("blocked", [call("n_tty_read")], []),
        ("blocked", [READ, "hrtimer_nanosleep"], []),
        ("blocked", ["futex_wait", READ], SOCKET),
        ("blocked", [call("do_select", 1, ADDRESS, 0, 0, 0)], []),
        ("blocked", [call("do_sys_poll", ADDRESS, 2, FOREVER)], ["anon_inode:[eventfd]"]),
        ("blocked", [call("do_sys_poll", ADDRESS, 2, FOREVER)], ["socket:[4]", "socket:[5]"]),
        ("listening", ["hrtimer_nanosleep", READ], []),
        ("listening", [READ, "do_epoll_wait"], ["anon_inode:inotify"]),
        ("listening", [call("do_select", 1, ADDRESS, 0, 0, ADDRESS)], []),
        ("polling", [call("do_sys_poll", ADDRESS, 1, FOREVER)], SOCKET),
        ("listening", [call("do_select", 8, ADDRESS, 0, 0, ADDRESS)], []),
        ("polling", [call("do_select", 2, ADDRESS, 0, 0, 0)], SOCKET),
        ("polling", [call("wait_woken")], SOCKET),
        ("none", [call("wait_woken", 1)], SOCKET),
        ("none", [call("do_select", 0)], []),
        ("none", ["do_epoll_wait", "running"], []),
        ("unknown", ["hidden"], []),
    ],
)
def test_who_reads(reader, threads, holds):
    assert found(threads, holds) == reader


@pytest.mark.parametrize(("holds", "reader"), [([], "blocked"), (SOCKET, "listening")])
def test_an_event_loop_is_blocked_only_if_nothing_else_can_wake_it(holds, reader):
    assert found([call("ep_poll", 9, ADDRESS, 8, FOREVER)], holds, epolled=True) == reader


def test_another_thread_s_epoll_does_not_hide_a_timer():
    threads = [call("ep_poll", 9, ADDRESS, 8, 2500), call("ep_poll", 3, ADDRESS, 8, FOREVER)]
    assert found(threads, epolled=True) == "listening"


@pytest.mark.parametrize("absent", ["nothing", "/syscall", "/syscall perl"])
async def test_real_readers_with_less_and_less_to_go_on(shells, tmp_path, monkeypatch, absent):
    """Ubuntu hides the system call, and a small image has no perl."""
    require("perl")
    text = remote_script("probe.sh")
    for word in absent.split():
        text = text.replace(word, "/absent")
    monkeypatch.setattr(script_client, "remote_script", lambda _: text)
    on_socket = (
        "import socket; s = socket.create_server(('127.0.0.1', 0));"
        "socket.create_connection(s.getsockname()).recv(1)"
    )
    with Sshd(tmp_path) as sshd:
        shell = await shells.open(sshd.host())
        for code, readers in (("input()", ["blocked"]), (on_socket, ["none", "polling"])):
            line = [sys.executable, "-c", f"print('up', len({code!r})); {code}"]
            shell.type(shlex.join(line))
            await shell.shows(f"up {len(code)}")
            await shell.running(*line)
            await shell.report(lambda each, readers=readers: each.reading.reader in readers)
            shell.session.write(b"\x03")
            await shell.report(lambda each: not each.foreground)


async def test_examining_a_terminal_takes_none_of_its_input(shells, tmp_path, monkeypatch):
    require("perl")
    always = remote_script("probe.sh").replace("try_read=$2", "try_read=yes")
    assert always != remote_script("probe.sh")
    monkeypatch.setattr(script_client, "remote_script", lambda _: always)
    with Sshd(tmp_path) as sshd:
        shell = await shells.open(sshd.host())
        shell.type("""sh -c 'sleep 100; read x; echo "got $x"'""")
        sleeper = (await shell.running("sleep", "100")).foreground[-1]
        shell.type("typed ahead")
        await shell.shows("typed ahead")
        typed_at = time.monotonic()
        await shell.report(lambda each: each.reading.at > typed_at)
        os.kill(sleeper.pid, signal.SIGTERM)
        await shell.shows("got typed ahead")


def looks(terminal, seconds, sign_every):
    """The seconds at which a program that prints, and never reads, is examined."""
    tree = ProcessTree(
        Process(1, 0, ("-bash",)), (Process(7, 1, ("tool",)),), "/", "/", "tty", (), (), {}
    )
    examined = []
    for now in range(seconds):
        terminal.update_tree(tree, now)
        if now % sign_every == 0:
            terminal.add_hint(WaitHint.WEAK, now - 0.1)
        terminal.update_wait_channels({7: "hrtimer_nanosleep"}, now)
        if terminal.is_due(now):
            terminal.record_reading(TtyReading("none", TtyMode(True, True), now))
            examined.append(now)
    return examined


@pytest.mark.parametrize("sign_every", [1, 2, 7, 1000])
def test_a_program_that_only_logs_is_soon_left_alone(sign_every):
    assert len([at for at in looks(TtySchedule(), 360, sign_every) if at >= 60]) <= 12


def test_but_it_is_examined_as_soon_as_it_moves_into_a_read():
    terminal = TtySchedule()
    looks(terminal, 100, 1)
    assert not terminal.is_due(99.1)
    terminal.update_wait_channels({7: "wait_woken"}, 99.1)
    assert terminal.is_due(99.1)
