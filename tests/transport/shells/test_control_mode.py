"""What a server sends is untrusted: tables of known answers, then seeded fuzzing."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from vaulterm.transport.shells.kept import control, snapshot
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.shell import KeptShell


def pieces(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:stop] for start, stop in itertools.pairwise(edges)]


CONTROL_LINES = st.sampled_from(
    [
        *(b"vaulterm-kept resumed", b"%session-changed $0 a", b"%pause %0", b"%begin 1 2 1"),
        *(b"%end 1 2 1", b"%error 1 2 1", b"%0 7 1 5/ ended", b"%window-renamed @0 ended"),
        *(b"%begin 1 2 1\n%0 7 0 / shell\n%end 1 2 1", b"%begin 1 2 1\n%end 1 2 1\n" * 3),
        *(rb"%output %0 a\033\134\x\N{", rb"%extended-output %0 5 : \777\u12", b"%output \xff"),
    ]
)


@given(st.lists(CONTROL_LINES | st.binary(max_size=9), max_size=30), st.lists(st.integers(0, 999)))
def test_control_mode_does_not_depend_on_how_reads_are_cut(lines, cuts):
    def heard(reads):
        output, screens = bytearray(), []
        shell = KeptShell((80, 24), lambda: None, output.extend, screens.append)
        for data in reads:
            shell.channel.data_received(data, None)
        return output, shell.pid

    data = b"\n".join(lines) + b"\n"
    reader = control.ControlReader()
    cut = [message for piece in pieces(data, cuts) for message in reader.feed(piece)]
    assert cut == control.ControlReader().feed(data)
    assert heard(pieces(data, cuts)) == heard([data])


@given(st.binary())
def test_control_mode_escapes_come_back_as_they_were(data):
    escaped = b"".join(
        b"\\%03o" % byte if byte < 32 or byte == 92 else b"%c" % byte for byte in data
    )
    assert control.unescape(escaped) == data


SNAPSHOT_LINE = st.binary(max_size=12) | st.sampled_from(
    [b"alternate_on=1 history_size=9 origin_flag=1", b"exit:3", b"1b5b3e3175", b"set|grep"]
)


@settings(max_examples=50)
@given(st.lists(st.lists(SNAPSHOT_LINE, max_size=2), min_size=9, max_size=9))
def test_any_snapshot_can_be_read(replies):
    assert len(snapshot.read_snapshot(replies).screen) < 1000


@given(st.lists(st.integers(0, 99), max_size=6))
def test_modes_are_followed_across_reads(cuts):
    modes = UnreportedModes()
    output = b"\x1b[?2004h\x1b[>1u\x1b[?25;1004hx\x1b[>5u\x1b[<u\x1b[=2;2u\x1b[?2004l\x1b[5 q"
    for piece in pieces(output, cuts):
        modes.follow(piece)
    assert modes.sequences() == b"\x1b[?2004l\x1b[?1004h\x1b[5 q\x1b[>3u"
