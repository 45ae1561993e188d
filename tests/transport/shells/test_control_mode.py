"""What a server sends is untrusted: tables of known answers, then seeded fuzzing."""

import asyncio
import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from vaulterm.smart.programs.catalog import Catalog
from vaulterm.transport.probe.script_client import MAX_RECORD_BYTES, ProbeRecords
from vaulterm.transport.shells.kept import control, snapshot
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.sessions import KeptIdentity, read_sessions
from vaulterm.transport.shells.kept.shell import KeptShell


def pieces(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:stop] for start, stop in itertools.pairwise(edges)]


REPLY = b"%%begin 1 2 1\n%s\n%%end 1 2 1\n"
CONTROL_LINES = st.sampled_from(
    [
        *(b"t.1 resumed", b"t.1 fresh", b"%begin 1 1 0\n%0 7\n%end 1 1 0", b"%pause %0"),
        *(b"%begin 1 2 1", b"%end 1 2 1", b"%error 1 2 1", b"%window-renamed @0 ended"),
        *(REPLY % b"1 5/ ended", REPLY % b"80,24,500,900,3" * 12, REPLY % b"1,0,9,0,7" * 7),
        *(rb"%output %0 a\033\134\x\N{", rb"%extended-output %0 5 : \777\u12", b"%output \xff"),
    ]
)


async def heard(reads):
    output = bytearray()

    def drawn(redraw):
        output.extend(redraw.data)
        if redraw.ask_scrollback:
            redraw.ask_scrollback(["a"])

    identity = KeptIdentity()
    identity.viewer = "t"
    shell = KeptShell(identity, (80, 24), lambda: None, output.extend, drawn, print)
    for data in reads:
        shell.data_received(data)
    return output, shell.pid


@given(st.lists(CONTROL_LINES | st.binary(max_size=9), max_size=30), st.lists(st.integers(0, 999)))
def test_control_mode_does_not_depend_on_how_reads_are_cut(lines, cuts):
    data = b"\n".join(lines) + b"\n"
    reader = control.ControlReader("t.1")
    cut = [message for piece in pieces(data, cuts) for message in reader.feed(piece)]
    assert cut == control.ControlReader("t.1").feed(data)
    assert asyncio.run(heard(pieces(data, cuts))) == asyncio.run(heard([data]))


@given(st.binary())
def test_control_mode_escapes_come_back_as_they_were(data):
    escaped = b"".join(
        b"\\%03o" % byte if byte < 32 or byte == 92 else b"%c" % byte for byte in data
    )
    assert control.unescape(escaped) == data


SNAPSHOT_LINE = st.binary(max_size=12) | st.sampled_from(
    [b"80,24,9,9,1,1,0,0,1,0,0,1", b"exit:3", b"1b5b3e3175 1 sh", b"set|grep"]
)


@settings(max_examples=50)
@given(st.lists(st.lists(SNAPSHOT_LINE, max_size=2), min_size=9, max_size=9))
def test_any_snapshot_can_be_read(replies):
    taken = snapshot.TmuxSnapshot(replies)
    output = taken.draw_screen() + taken.draw_with_history([b"row\r\n"])
    assert len(output + taken.unfinished_sequence) < 1000


@given(st.lists(st.integers(0, 99), max_size=6))
def test_modes_are_followed_across_reads(cuts):
    modes = UnreportedModes()
    output = b"\x1b[?2004h\x1b[>1u\x1b[?25;1004hx\x1b[>5u\x1b[<u\x1b[=2;2u\x1b[?2004l\x1b[5 q"
    for piece in pieces(output, cuts):
        modes.scan(piece)
    assert modes.sequences() == b"\x1b[?2004l\x1b[?1004h\x1b[5 q\x1b[>3u"


def test_a_garbled_list_of_processes_is_read_in_linear_time():
    garbled = b"processes 7 1 " + b"+" * MAX_RECORD_BYTES
    records = ProbeRecords.parse([b"session a 5 0 0 /dev/pts/1 bash", b"folder /srv", garbled])
    assert read_sessions(records, Catalog().namer) == [("a", "bash", "/srv", 5, False)]
