import json
import random

import pytest

from tests.smart.playing import PROMPT, Play, chain, ended, started
from vaulterm.smart.events import (
    AddressesDismissed,
    ListeningSocket,
    Resized,
    SessionStarted,
    TmuxPane,
)
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.scan.addresses import MAX_ADDRESS, parse_address
from vaulterm.smart.scan.urls import local_url
from vaulterm.smart.watcher import MAX_CHANGES

LAB = "https://localhost:8443/lab?token=a%2Fb#top"
SIGN_IN = "https://id.example.org/auth?a=1&redirect_uri=http%3A%2F%2F127.0.0.1%3A1455%2Fcb&state=x"
PRINTED = [
    (
        "  ➜  Local:   \x1b[36mhttp://localhost:\x1b[1m5173\x1b[22m/\x1b[39m",
        "http://localhost:5173/",
    ),
    ("http://\x1b[1mlocalhost\x1b(B\x1b[m:81", "http://localhost:81"),
    ("Serving on 0.0.0.0 port 8000 (http://0.0.0.0:8000/) ...", "http://0.0.0.0:8000/"),
    ("(http://[::]:8000/).", "http://[::]:8000/"),
    ("at http://[::1]:3000, press q", "http://[::1]:3000"),
    (LAB, LAB),
    ('"http://127.0.0.2:9000/a_(b)"', "http://127.0.0.2:9000/a_(b)"),
    ("│http://my-app.localhost:3000/x│", "http://my-app.localhost:3000/x"),
    ("\x1b]8;;file:///a\ahttp://localhost:2/\x1b]8;;\a", "http://localhost:2/"),
    (SIGN_IN, SIGN_IN),
    ("http://localhost/", "http://localhost/"),
    ("http://localhost.example.org:3000/", None),
    ("http://localhost:3000@example.org/", None),
    ("http://127.0.0.1.example.org/", None),
    ("http://localhost:70000/ http://localhost:0", None),
    ("postgres://localhost:5432/db http://192.168.1.4:5173/", None),
]


def serving():
    return Play().runs("vite").at(1)


def urls(play):
    return [address.url for address in play.status.addresses]


def line(port):
    return f"http://localhost:{port}/\r\n"


@pytest.mark.parametrize(("text", "url"), PRINTED)
def test_one_whole_address_wherever_the_reads_are_cut(text, url):
    data = f"{text}\r\n".encode()
    splits = [[data[:cut], data[cut:]] for cut in range(len(data))]
    for chunks in [*splits, [bytes([byte]) for byte in data]]:
        play = serving()
        for chunk in chunks:
            assert urls(play.prints(chunk)) in ([], [url])
        assert urls(play) == ([url] if url else [])


@pytest.mark.parametrize("url", [LAB, SIGN_IN])
@pytest.mark.parametrize("columns", range(21, 52))
def test_an_address_that_the_program_breaks_at_the_right_edge_is_joined(columns, url):
    text = f"Open this: {url}"
    rows = [text[start : start + columns] for start in range(0, len(text), columns)]
    play = serving().tell(Resized(columns)).prints("\r\n".join(rows) + "\r\n\r\n")
    assert urls(play) == [url]


def test_the_next_line_is_not_joined_to_an_address_that_ends_before_the_edge():
    play = serving().tell(Resized(80)).prints(line(3000) + "ready\r\n")
    assert urls(play) == ["http://localhost:3000/"]


@pytest.mark.parametrize("after", ["Waiting for the browser", "https://example.org/"])
def test_nor_is_a_new_sentence_when_the_address_happens_to_end_at_the_edge(after):
    play = serving().tell(Resized(len(SIGN_IN))).prints(f"{SIGN_IN}\r\n{after}\r\n")
    assert urls(play) == [SIGN_IN]


def test_an_address_with_nothing_after_it_shows_after_a_pause_and_may_yet_grow():
    play = serving().prints("http://localhost:51")
    assert play.ports == []
    assert play.at(2).ports == [51]
    assert play.prints("73/\n").ports == [5173]


def test_three_show_newest_first_and_one_a_port():
    play = serving().prints("".join(map(line, (1, 2, 3, 4))))
    assert play.ports == [4, 3, 2]
    assert play.prints(line(3)).ports == [3, 4, 2]


def test_a_flood_of_addresses_leaves_the_newest():
    assert serving().prints("".join(map(line, range(1, 10_001)))).ports == [10_000, 9999, 9998]


def test_a_flood_in_small_reads_changes_the_status_seldom_and_ends_right():
    play, statuses = serving(), set()
    for port in range(1, 5001):
        statuses.add(play.at(1 + port / 10_000).prints(line(port)).status)
    assert len(statuses) < MAX_CHANGES + 20
    assert play.at(2).ports == [5000, 4999, 4998]


def test_coloured_addresses_in_one_read_each_count():
    assert serving().prints("".join(line(f"\x1b[1m{port}\x1b[22m") for port in (1, 2))).ports == [
        2,
        1,
    ]


def test_an_address_counts_however_much_follows_it_in_the_same_read():
    noise = "GET https://example.org/a\r\n" * 5000 + line(2) * 5000
    assert serving().prints(line(1) + noise).ports == [2, 1]


def test_an_overlong_address_gets_no_button():
    assert serving().prints(f"http://localhost:1/{'a' * MAX_ADDRESS}\n{line(2)}").ports == [2]


@pytest.mark.parametrize("repaint", ["\x1b[H\x1b[2J", "\x1b[2K\x1b[1A", "\x1b[5;1H", "\r"])
def test_dismissed_until_printed_again_but_not_by_a_repaint(repaint):
    play = serving().prints(line(5173)).at(2).tell(AddressesDismissed())
    assert play.at(3).prints(repaint + line(5173)).ports == []
    assert play.at(4).prints(line(5173)).ports == [5173]


def test_buttons_leave_with_their_program():
    play = serving().prints(line(5173)).at(2).runs("vite")
    assert play.ports == [5173]
    assert play.at(3).runs("make", first=20).ports == []
    play = Play().prints(started("vite") + line(5173))
    assert play.ports == [5173]
    assert play.prints(ended(130)).ports == []


def test_cat_between_two_reports_leaves_no_button():
    play = Play().runs().at(0.2).types().prints(f"cat README\r\n{line(3000)}$ ")
    assert play.at(1).runs().ports == []


def test_in_tmux_a_button_outlasts_a_change_of_window_but_not_cat():
    def windows(active):
        trees = {"%1": chain("vite", first=30), "%2": ()}
        return tuple(TmuxPane(id, "w", id == active, "", None, trees[id]) for id in trees)

    play = Play().runs("tmux", tmux=windows("%1")).prints(line(5173))
    play.at(1).runs("tmux", tmux=windows("%1")).at(2).runs("tmux", tmux=windows("%2"))
    assert play.prints(line(3000)).at(3).runs("tmux", tmux=windows("%2")).ports == [5173]


def test_cat_with_marks_leaves_no_button():
    assert Play().prints(started("cat README") + line(3000) + ended(0)).ports == []


@pytest.mark.parametrize("lines", [0, 1])
def test_the_echo_of_a_typed_command_is_not_an_address(lines):
    play = Play().runs().at(1).types(lines).prints("curl http://localhost:3000")
    assert play.at(3).ports == []
    if not lines:
        play.types()
    assert play.prints("\r\n").at(4).runs("curl http://localhost:3000").ports == []


@pytest.mark.parametrize("marks", [False, True])
def test_a_report_from_before_the_program_does_not_lose_its_address(marks):
    play = Play().prints(PROMPT if marks else "$ ").runs().at(1).types().prints("vite\r\n")
    play.prints(started("vite") if marks else "").at(1.2).prints(line(5173))
    assert play.at(1.3).runs(asked=0.9).ports == [5173]
    assert play.at(2).runs("vite").at(60).runs("vite").ports == [5173]


def test_random_text_yields_only_local_addresses():
    rng = random.Random(2)
    pieces = ["http://", "https://", "localhost", "127.0.0.1", "[::", "]", ":", "80", "/", "@"]
    pieces += ["\x1b[1m", "\x1b", "\r\n", " ", "é", ".", "example.org", "(", ")", "\\", "\x00"]
    play, found = serving().tell(Resized(20)), set()
    for _ in range(6000):
        play.at(play.now + 0.01).prints(started("vite") + ended(0) if rng.random() < 0.2 else "")
        start = rng.choice(["", "http://localhost"])
        found.update(play.prints(start + "".join(rng.choices(pieces, k=5))).status.addresses)
    assert len(found) > 50
    for address in found:
        assert address.host.endswith("localhost") or address.host.startswith(("127.", "::"))
        assert address.url.isascii() and address.url.isprintable()
        assert address.rest[:1] in "/?#"


@pytest.mark.parametrize(
    ("printed", "port", "opened"),
    [
        (LAB, 8444, LAB.replace("8443", "8444")),
        ("http://0.0.0.0:8000/", 8000, "http://localhost:8000/"),
        ("http://[::]:8000/", 8000, "http://localhost:8000/"),
        ("http://[::1]:80", 80, "http://[::1]:80"),
        ("http://127.0.0.2:80", 81, "http://localhost:81"),
        ("http://notlocalhost:80", 81, "http://localhost:81"),
        ("https://a.localhost/x", 8443, "https://a.localhost:8443/x"),
    ],
)
def test_local_url(printed, port, opened):
    assert local_url(parse_address(printed), port) == opened


def test_dev_server_ports_leave_out_databases_tooling_and_ephemeral_ports():
    listeners = [ListeningSocket("::1", port) for port in (5173, 5432, 9229, 41234, 3000, 5173)]
    assert dev_server_ports(listeners, "npm run dev") == (3000, 5173)
    assert dev_server_ports(listeners, "redis-server") == ()


@pytest.mark.parametrize("marks", [False, True])
@pytest.mark.parametrize("resumed", [False, True])
def test_a_suspended_servers_button_comes_back_with_it(marks, resumed):
    play = Play().runs().prints(started("vite") * marks + line(5173)).at(1).runs("vite")
    assert play.at(2).prints(ended(148) * marks).at(3).runs(background=(10,)).ports == []
    if not resumed:
        play.at(4).runs()
    play.at(5).prints(started("fg") * marks).at(6).runs("vite")
    assert play.ports == [5173] * resumed


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize(("pid", "ports"), [(10, [5173]), (20, [])])
def test_a_kept_session_keeps_the_buttons_of_what_still_runs(restarted, pid, ports):
    play = serving().prints("http://localhost:5173/a?token=secret\n").at(2).runs("vite")
    if restarted:
        saved, play = json.dumps(play.watcher.snapshot()), Play()
        assert "secret" not in saved
        play.watcher.restore(json.loads(saved))
    assert play.tell(SessionStarted(resumed=True)).at(9).runs("vite", first=pid).ports == ports


def test_a_damaged_snapshot_gives_no_button():
    play = Play()
    play.watcher.restore({"buttons": [["http://example.org", 10], 3, ["http://localhost", []]]})
    assert play.tell(SessionStarted(resumed=True)).runs("vite").ports == []


@pytest.mark.parametrize("command", ["ssh db", "mosh db"])
def test_an_address_behind_another_login_gets_no_button(command):
    play = Play().runs(command).at(1).prints(line(3000))
    assert play.ports == []
    assert play.at(2).runs(command).at(3).runs("vite").ports == []


def listening(play, *ports, names=("Box.lab.example.org", "192.0.2.7")):
    listeners = tuple(ListeningSocket("0.0.0.0", port) for port in ports)
    return play.at(play.now + 1).runs("vite", listeners=listeners, machine_names=names)


@pytest.mark.parametrize("reported_first", [False, True])
@pytest.mark.parametrize(
    ("host", "own"),
    [
        ("box", True),
        ("BOX.lab.example.org", True),
        ("192.0.2.7", True),
        ("box.other.example.org", False),
        ("192", False),
        ("192.0.2.8", False),
        ("example.org", False),
    ],
)
def test_the_servers_own_name_counts_once_the_pane_listens(host, own, reported_first):
    url = f"http://{host}:8888/lab?token=abc"
    play = listening(Play()) if reported_first else Play()
    assert urls(play.prints(f"{url}\r\n")) == []
    assert urls(listening(play, 8888)) == [url] * own


@pytest.mark.parametrize("pause", [0, 60])
@pytest.mark.parametrize("banner", ["http://box:8888/lab?token=abc", "http://localhost:8888/app"])
@pytest.mark.parametrize(
    "later",
    [
        "[W 10:02 ServerApp] 302 GET /api 1.2ms referer=http://localhost:8888/login?next=%2F",
        '127.0.0.1 - - "GET /a.js HTTP/1.1" 200 "http://box:8888/login" "Mozilla"',
        "\x1b[32mPOST\x1b[0m http://localhost:8888/lab?token=wrong 403",
        "Redirecting to http://127.0.0.1:8888/login",
        "Visit http://localhost:8888/lab",
        "".join(f"GET http://localhost:8888/{n}\r\n" for n in range(100)),
    ],
)
def test_a_later_mention_does_not_replace_the_banner(banner, later, pause):
    play = listening(Play(), 8888)
    if pause:
        play.prints(f"{banner}\r\n").at(pause).prints(f"{later}\r\n")
    else:
        play.prints(f"{banner}\r\n{later}\r\n")
    assert urls(play) == [banner]


@pytest.mark.parametrize(
    ("first", "pause", "second"),
    [
        ("http://localhost:1/lab?token=old", 60, "http://localhost:1/lab?token=new"),
        ("http://localhost:1", 0, "http://localhost:1/tree?token=a"),
        ("GET http://localhost:1/health", 0, "http://localhost:1/app"),
        ("http://box:1/x", 0, "http://127.0.0.1:1/x"),
    ],
)
def test_a_better_announcement_does(first, pause, second):
    play = listening(Play(), 1).prints(f"{first}\r\n")
    assert urls(play.at(play.now + pause).prints(f"{second}\r\n")) == [second]


def test_a_server_that_starts_again_under_a_watcher_announces_anew():
    play = listening(listening(serving().prints("http://localhost:1/a\n"), 1))
    assert urls(play.prints("http://localhost:1/b\n")) == ["http://localhost:1/b"]


def test_a_logged_request_does_not_undo_dismiss():
    play = serving().prints(line(1)).tell(AddressesDismissed())
    assert play.at(9).prints(f"GET {line(1)}").ports == []


def test_what_the_pane_listens_on_comes_before_what_it_mentions():
    play = listening(serving().prints(line(5173)), 5173)
    assert play.prints("".join(map(line, range(1, 31)))).ports == [5173, 30, 29]


@pytest.mark.parametrize(
    ("query", "callback"),
    [
        ("redirect_uri=http://localhost:8085/", ("localhost", 8085)),
        ("a=b&redirectUrl=http%3a%2f%2f%5B%3A%3A1%5D%3A99%2Fcb%3Fx%3D1", ("::1", 99)),
        ("callback_url=http://127.0.0.1:7/done&b=c", ("127.0.0.1", 7)),
        ("next=%2Fauth%3Fredirect_uri%3Dhttp%253A%252F%252Flocalhost%253A5", ("localhost", 5)),
        ("redirect_uri=https%3A%2F%2Fexample.org%2Fcb", None),
        ("redirect_uri=http%3A%2F%2Flocalhost%3A80%40example.org", None),
        ("redirect_uri=http%3A%2F%2Flocalhost.example.org%3A80", None),
        ("redirect_uri=http%3A%2F%2Flocalhost%3A99999", None),
        ("q=http%3A%2F%2Flocalhost%3A3000", None),
    ],
)
def test_a_sign_in_is_known_by_its_loopback_callback(query, callback):
    found = serving().prints(f"Go to https://id.example.org/a?{query}\n").status.addresses
    expected = [("id.example.org", *callback)] if callback else []
    assert [(each.host, each.callback, each.port) for each in found] == expected


@pytest.mark.parametrize("host", ["id.example.org@evil.example", "id.example.org%2eevil.example"])
def test_a_sign_in_that_disguises_its_host_gets_no_button(host):
    assert urls(serving().prints(SIGN_IN.replace("id.example.org", host) + "\n")) == []


def test_a_callback_has_no_button_and_its_sign_in_leaves_when_it_closes():
    play = serving().prints(f"Login server on {line(1455)}{SIGN_IN}\r\n{line(3000)}")
    assert urls(listening(play, 1455, 3000)) == [SIGN_IN, "http://localhost:3000/"]
    assert listening(play, 3000).ports == [3000]


def test_an_app_that_returns_to_itself_is_no_sign_in():
    url = "http://localhost:3000/login?redirect=http://localhost:3000/home"
    (address,) = serving().prints(f"{url}\n").status.addresses
    assert (address.url, address.callback) == (url, "")
