import time

from tests.support.waiting import until
from vaulterm.workspace.pane.output_queue import TURN_SECONDS, YIELDING_BYTES, OutputQueue


class Source:
    """Holds what arrives while paused, and hands it over on resuming, as asyncssh does."""

    def __init__(self):
        self.held, self.paused, self.output_queue = [], False, None

    def set_reading(self, reading):
        self.paused = not reading
        while self.held and not self.paused:
            self.output_queue.add(self.held.pop(0))


async def test_a_flood_is_parsed_in_turns_whole_and_in_order():
    source, parsed, held = Source(), [], set()

    def slow_parse(data):
        time.sleep(TURN_SECONDS)  # the work, not a wait
        parsed.append(data)
        held.add(len(source.held))

    source.output_queue = output_queue = OutputQueue(source, slow_parse, lambda: False)
    output_queue.add(b"a" * 10_000)
    assert source.paused and len(parsed) == 1
    source.held += [b"b" * 5000, b"c" * 5000, lambda: parsed.append(b"end")]

    await until(lambda: parsed[-1] == b"end" and not source.paused)

    assert b"".join(parsed) == b"a" * 10_000 + b"b" * 5000 + b"c" * 5000 + b"end"
    assert held >= {3, 2, 1}  # so a window opens only as fast as the parser works


async def test_a_hidden_flood_rests_while_the_user_types_but_still_finishes():
    source, parsed = Source(), bytearray()
    source.output_queue = output_queue = OutputQueue(source, parsed.extend, lambda: True)
    output_queue.add(bytes(YIELDING_BYTES * 4))
    assert source.paused and len(parsed) <= YIELDING_BYTES * 2
    await until(lambda: len(parsed) == YIELDING_BYTES * 4 and not source.paused)
