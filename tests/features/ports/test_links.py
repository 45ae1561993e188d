import pytest

from vaulterm.features.ports.addresses.screen_links import link_at, newest_links
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.loading import create_emulator

LONG = "https://example.org/a/long/path?that=wraps&over=three%20rows#end"


@pytest.fixture(params=["auto", "pyte"])
def screen(request):
    emulator = create_emulator(request.param, 30, 6, 100)

    def show(text):
        emulator.feed(text.replace("\n", "\r\n").encode())
        return emulator

    yield show
    emulator.close()


def marked(target, text):
    return f"\x1b]8;;{target}\x1b\\{text}\x1b]8;;\x1b\\"


@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("(see http://a.org/x_(1)).", ["http://a.org/x_(1)"]),
        ("http://a.org http://b.org\nhttp://a.org", ["http://a.org", "http://b.org"]),
        ("http://a.org/\x1b[1mé漢\x1b[m│", ["http://a.org/é漢"]),
        (f"go {LONG} now", [LONG]),
        (f"{LONG[:30]}\n{LONG[30:60]}\n{LONG[60:]}\nnext", [LONG]),
        (f"  {LONG[:28]}\n  {LONG[28:56]}\n  {LONG[56:]}", [LONG]),
        (f"{LONG[:30]} word", [LONG[:30]]),
        (f"{LONG[:30]}\nhttp://b.org", ["http://b.org", LONG[:30]]),
        ("http://a.org\nmore", ["http://a.org"]),
        ("http://a.org" + "\n" * 50, ["http://a.org"]),
        (marked("https://real.org/", "https://fake.org/"), ["https://real.org/"]),
        (marked("file:///etc/passwd", "x") + " ftp://a.org javascript:x http://", []),
    ],
)
def test_links_are_listed_whole_and_newest_first(screen, text, urls):
    assert [link.url for link in newest_links(screen(text))] == urls


def test_every_cell_of_a_wrapped_link_leads_to_it_and_no_other(screen):
    emulator = screen(f"漢 {LONG} x")
    cells = [link_at(emulator, Point(*divmod(cell, 30))) for cell in range(90)]
    found = [link and link.url for link in cells]
    assert found == [None] * 3 + [LONG] * len(LONG) + [None] * (87 - len(LONG))
    assert not cells[3].hides_target


@pytest.mark.parametrize(
    ("text", "host", "hidden"),
    [
        (marked("https://real.org/a", "docs"), "real.org", True),
        (marked("https://real.org/a", "https://fake.org/a"), "real.org", True),
        (marked(LONG, f"\x1b[1m{LONG[:9]}\x1b[m{LONG[9:]}"), "example.org", False),
        ("https://bank.org@evil.org/", "evil.org", True),
        ("https://a.org?to=me@b.org", "a.org", False),
    ],
)
def test_a_link_is_hidden_unless_its_text_says_where_it_leads(screen, text, host, hidden):
    link = link_at(screen(text), Point(0, 1))
    assert (link.host, link.hides_target) == (host, hidden)
