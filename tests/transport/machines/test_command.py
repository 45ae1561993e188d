import random

from vaulterm.transport.machines.command import MarkedOutput


def test_output_is_found_between_its_marks_wherever_reads_end():
    choose = random.Random(1)
    for _ in range(2000):
        noise, output = (bytes(choose.choices(b"\x1eto\n\0", k=12)) for _ in range(2))
        stream = noise + b"\x1etoken\n" + output + b"\x1etoken42\n" + noise
        cuts = sorted(choose.choices(range(len(stream)), k=choose.randrange(30)))
        reader = MarkedOutput("token")
        pieces = (stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
        assert b"".join(map(reader.feed, pieces)) == output
        assert reader.ending == b"42"
