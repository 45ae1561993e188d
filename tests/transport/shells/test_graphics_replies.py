import pytest

from tests.support.waiting import until
from vaulterm.transport.shells.kept.graphics_replies import ICAT_HINT, GraphicsReplies

OK, NO_FILE, LAST = b"\x1b_Gi=1;OK\x1b\\", b"\x1b_Gi=2;EPERM:No.\x1b\\", b"\x1b_Gi=9;OK\x1b\\"
NAME, ATTRIBUTES, THEME = b"\x1bP>|name\x1b\\", b"\x1b[?62c", b"\x1b[?997;1n"
WRAPPED = b"\x1bPtmux;\x1b\x1b[>q\x1b\\\x1bPtmux;\x1b\x1b[0c\x1b\\"


@pytest.mark.parametrize(
    ("output", "replies", "passed", "notes"),
    [
        (b"", [OK], OK, []),
        (b"", [THEME], THEME, []),
        (b"", [THEME, NAME, OK, ATTRIBUTES], b"", []),
        (b"", [OK, NO_FILE, ATTRIBUTES], b"", [ICAT_HINT]),
        (WRAPPED, [NAME + OK, ATTRIBUTES, NAME + OK + ATTRIBUTES], NAME + OK + ATTRIBUTES, []),
    ],
)
async def test_only_answers_that_the_program_waits_for_are_passed(output, replies, passed, notes):
    sent, told = bytearray(), []
    sorter = GraphicsReplies(sent.extend, told.append)
    for byte in output:
        sorter.output_received(bytes([byte]))
    for reply in (*replies, LAST):
        sorter.replies_received(reply)
    await until(lambda: sent)
    assert (sent, told) == (passed + LAST, notes)
