import json
import random

import pytest

from tests.smart.playing import PROMPT, Play, chain, ended, started
from vaulterm.smart.events import AddressesDismissed, Listener, Resized, SessionStarted, TmuxPane
from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.smart.scan.addresses import MAX_ADDRESS, local_url, parse_address
from vaulterm.smart.watcher import MAX_CHANGES

LAB = "https://localhost:8443/lab?token=a%2Fb#top"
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
    ("\x1b]8;;http://localhost:1/\ahttp://localhost:2/\x1b]8;;\a", "http://localhost:2/"),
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


@pytest.mark.parametrize("columns", range(21, 52))
def test_an_address_that_the_program_breaks_at_the_right_edge_is_joined(columns):
    text = f"Open this: {LAB}"
    rows = [text[start : start + columns] for start in range(0, len(text), columns)]
    play = serving().tell(Resized(columns)).prints("\r\n".join(rows) + "\r\n\r\n")
    assert urls(play) == [LAB]


def test_the_next_line_is_not_joined_to_an_address_that_ends_before_the_edge():
    play = serving().tell(Resized(80)).prints(line(3000) + "ready\r\n")
    assert urls(play) == ["http://localhost:3000/"]


def test_an_address_with_nothing_after_it_shows_after_a_pause_and_may_yet_grow():
    play = serving().prints("http://localhost:51")
    assert play.ports == []
    assert play.at(2).ports == [51]
    assert play.prints("73/\n").ports == [5173]


def test_three_show_newest_first_and_one_a_port():
    play = serving().prints("".join(map(line, (1, 2, 3, 4))))
    assert play.ports == [4, 3, 2]
    assert urls(play.prints("http://127.0.0.1:3/x\n"))[0] == "http://127.0.0.1:3/x"
    assert play.ports == [3, 4, 2]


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
        play.at(play.now + 0.01)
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
        ("https://a.localhost/x", 8443, "https://a.localhost:8443/x"),
    ],
)
def test_local_url(printed, port, opened):
    assert local_url(parse_address(printed), port) == opened


def test_dev_server_ports_leave_out_databases_tooling_and_ephemeral_ports():
    listeners = [Listener("::1", port) for port in (5173, 5432, 9229, 41234, 3000, 5173)]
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
