"""What a server sends is untrusted: tables of known answers, then seeded fuzzing."""

import asyncio
import itertools
import json
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaulterm.base.parsing import StreamSplitter
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe import script_client
from vaulterm.transport.probe.multiplexers import tmux
from vaulterm.transport.probe.queries import claude_session, inspector
from vaulterm.transport.probe.script_client import ProbeRecord, ProbeRecords, ProbeScript
from vaulterm.transport.probe.shell_search import ShellCandidate, match_shells
from vaulterm.transport.probe.sources import parsing, sockets
from vaulterm.transport.probe.sources import via_script as machines

STAT = "7 (a) b) S 3 7 7 34819 9 0 0 0 0 0 5 6 0 0 20 0 1 0 4242 100 33 0"
TCP = "   0: 0100007F:1435 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000  0 99 1"
SAMPLES = {
    "/proc/7/stat:7": STAT[2:],
    "/proc/7/cmdline:vim\x1fnotes": "",
    "shell": "7 bash\n8 7 vim",
    "front": "7 8",
    "cwd": "7 /srv",
    "listening": TCP,
    "lsof": "p7\nu501\nn[::1]:80",
    "inodes": "99 /proc/7/fd/3",
    "described": "  7  3  7 ttys001  Ss+  1-02:03:04 -zsh -l",
    "variables": "7 LC_VAULTERM_PANE=a",
    "table": "/proc/7/status:Name:\tsh\n/proc/7/status:PPid:\t7",
    "usage": " 7 1.5 2048 vim notes",
    "clock": "100.5 100 4096",
    "tmux": "client 7 $0\npane $0 %1 8 11 5 0,2,0,0 0:sh\ttitle",
}
JUNK = st.sampled_from(["", " ", "\n", ") ", "-", "9" * 5000, "²", "٣", "\udcff", ":", "\x1f", "0"])


@st.composite
def damaged(draw, sample):
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(sample)))
        sample = sample[:start] + draw(JUNK) + sample[start + draw(st.integers(0, 4)) :]
    return sample


def pieces(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:stop] for start, stop in itertools.pairwise(edges)]


def test_known_answers():
    records = ProbeRecords(ProbeRecord(*sample) for sample in SAMPLES.items())
    assert parsing.proc_details(records) == {
        7: parsing.ProcessDetails(7, 3, 7, "/dev/pts/3", 4242, "a) b", ("vim", "notes"), 11, 33)
    }
    assert parsing.ps_details(records) == {
        7: parsing.ProcessDetails(7, 3, 7, "/dev/ttys001", -93784, "-zsh", ("-zsh", "-l"))
    }
    assert sockets.proc_listeners(records) == [(7, ListeningSocket("127.0.0.1", 5173))]
    assert list(sockets.lsof_sockets(records, "::")) == [(7, ("::1", 80, 501))]


@settings(max_examples=150)
@given(st.fixed_dictionaries({kind: damaged(text) for kind, text in SAMPLES.items()}))
def test_damaged_answers_give_bounded_values(answers):
    records = ProbeRecords(ProbeRecord(*answer) for answer in answers.items())
    for summary in machines.read_summaries(records, {}).values():
        assert summary.cwd is None or summary.cwd.startswith("/")
    for details in [*parsing.proc_details(records).values(), *parsing.ps_details(records).values()]:
        assert sum(map(len, details.argv)) <= parsing.MAX_COMMAND_CHARACTERS
        assert details.tty is None or details.tty.startswith(("/dev/pts/", "/dev/tty"))
    for _, listener in [*sockets.proc_listeners(records), *sockets.lsof_sockets(records, "::")]:
        assert 0 <= listener.port < 65536
    looped = parsing.status_table(answers["table"])
    family = parsing.descendants(lambda pid: [row for row in looped if row.parent == pid], 7)
    assert len(family) <= parsing.MAX_DESCENDANTS
    assert all(pane.id[1:].isdigit() for pane in tmux.read_listing(answers["tmux"], 7))
    usage = [*inspector.usage_from_ps(records), *inspector.usage_from_proc(records)]
    assert all(len(row.command) <= inspector.MAX_COMMAND_CHARACTERS for row in usage)
    assert all(isinstance(pid, int) for pid in parsing.variables(records))


@given(st.lists(st.binary(max_size=20)).map(b"\0".join), st.lists(st.integers(0, 999), max_size=5))
def test_records_do_not_depend_on_how_reads_are_cut(data, cuts):
    reader = StreamSplitter(b"\0", script_client.MAX_RECORD_BYTES)
    cut = [record for piece in pieces(data, cuts) for record in reader.feed(piece)]
    assert cut == StreamSplitter(b"\0", script_client.MAX_RECORD_BYTES).feed(data)


def test_an_endless_record_is_cut():
    reader = StreamSplitter(b"\0", script_client.MAX_RECORD_BYTES)
    for _ in range(50):
        reader.feed(b"x" * 100_000)
    assert [len(record) for record in reader.feed(b"\0ok\0")] == [script_client.MAX_RECORD_BYTES, 2]


async def test_an_endless_answer_ends_the_probe():
    stopped = []
    probe = ProbeScript()
    probe.pipes_opened(SimpleNamespace(write=len, close=lambda: stopped.append(True)))
    asking = asyncio.create_task(probe.ask(("hello",)))
    await asyncio.sleep(0)
    probe.stdout_received(b"a\0" * (script_client.MAX_ANSWER_RECORDS + 1))
    with pytest.raises(MachineError, match="more than"):
        await asking
    assert stopped


async def test_a_slow_question_fails_if_the_probe_ends_before_its_answer():
    probe = ProbeScript()
    sent = asyncio.Event()
    probe.pipes_opened(SimpleNamespace(write=lambda _: sent.set(), close=lambda: None))
    asking = asyncio.create_task(probe.ask_in_background(("branch", "/")))
    await sent.wait()
    probe.stdout_received(b". 1\0")  # the question has been started
    probe.pipes_closed(None)
    with pytest.raises(MachineError, match="has ended"):
        await asking


async def test_arguments_of_a_question_stay_text():
    sent = []
    hostile = "'; echo ran #\n$(echo ran)`echo ran`\\\udcff"
    probe = ProbeScript()
    probe.pipes_opened(SimpleNamespace(write=sent.append))
    asking = asyncio.create_task(probe.ask(("printf", "%s", hostile)))
    await asyncio.sleep(0)
    asking.cancel()
    ran = subprocess.run(["sh"], input=b"end_answer() { :; }\n" + sent[0], capture_output=True)
    assert ran.stdout.decode(errors="surrogateescape") == hostile


@pytest.mark.parametrize(
    ("candidates", "settled", "expected"),
    [
        ([(5, 20, "b"), (5, 10, "a"), (1, 1, None)], False, {"a": 10, "b": 20}),
        ([(6, 10, None), (5, 20, None)], True, {"a": 20, "b": 10}),
        ([(5, 20, None), (5, 10, None)], True, {"a": 10, "b": 20}),
        ([(5, 10, None), (6, 20, None)], False, {}),
        ([(5, 10, None)], True, {}),
        ([(5, 10, None), (6, 20, None), (7, 30, None)], True, {}),
        ([(5, 32000, None), (5, 301, None)], True, {}),  # ids wrapped round, or are random
    ],
)
def test_matching_never_guesses(candidates, settled, expected):
    found = [ShellCandidate(*candidate) for candidate in candidates]
    assert match_shells(["a", "b"], found, settled=settled) == expected


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("tmux attach -L not-this", []),
        ("tmux -2u -f -L -Lwork new", ["-L", "work"]),
        ("tmux -uS run/s attach", ["-S", "/srv/run/s"]),
    ],
)
def test_which_tmux_server(command, options):
    assert tmux.socket_options(command.split(), "/srv") == options


KEYS = "type message content text id name input command tool_use_id aiTitle lastPrompt sessionId"
WORDS = st.sampled_from(["user", "assistant", "text", "tool_use", "tool_result", "../x", "y" * 900])
JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)
BLOCK = st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=3).flatmap(
    lambda block: WORDS.map(lambda kind: block | {"type": kind})
)
TURN = st.builds(lambda kind, block: {"type": kind, "message": {"content": [block]}}, WORDS, BLOCK)


@settings(max_examples=60)
@given(st.lists((JSON | TURN).map(json.dumps) | st.sampled_from(["[" * 5000, "{"]), max_size=4))
def test_any_transcript_gives_short_text(records):
    session = claude_session.read_session("id", "".join(records[:1]), "\n".join(records))
    assert all(len(text or "") <= 2 * claude_session.MAX_TEXT_CHARACTERS + 2 for text in session)
    assert "/" not in (claude_session.session_id("".join(records[:1])) or "")


def test_finished_tools_notices_and_side_chains_are_not_current():
    def turn(kind, block, **more):
        return json.dumps({"type": kind, "message": {"content": [block]}, **more})

    transcript = [
        turn("user", {"type": "text", "text": "Build it"}),
        turn("user", {"type": "text", "text": "<command-name>/cost</command-name>"}),
        turn("assistant", {"type": "tool_use", "id": "1", "name": "Read"}),
        turn("user", {"type": "tool_result", "tool_use_id": "1"}),
        turn("assistant", {"type": "text", "text": "aside"}, isSidechain=True),
    ]
    assert claude_session.read_session("s", "", "\n".join(transcript))[1:] == (
        None,
        "Build it",
        None,
        None,
    )
