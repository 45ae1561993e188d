import hashlib
import os
import signal
import sys

import psutil
import pytest

from tests.support.app import App, config_file, save_host
from tests.support.programs import require
from tests.support.waiting import wait_for
from vaulterm.base.width import text_width

RECORDER = """
import os, sys, tty
tty.setraw(0)
os.write(1, sys.argv[2].encode().decode("unicode_escape").encode() + b"recording")
with open(sys.argv[1], "wb", 0) as out:
    while data := os.read(0, 65536):
        out.write(data)
"""


def record(app, folder, modes="", name="keys"):
    """Starts a program that turns those modes on. Returns a way to wait for what it reads."""
    script, heard = folder / "recorder.py", folder / name
    script.write_text(RECORDER)
    app.enter(f"clear; {sys.executable} {script} {heard} '{modes}'")
    wait_for(heard.exists, app.screen)
    app.wait_text("recording")

    def wait(expected):
        wait_for(lambda: heard.read_bytes() == expected, lambda: repr(heard.read_bytes()[:300]))

    return wait


def test_vim_less_and_htop_are_usable_and_follow_a_resize(engine, web, sshd):
    for program in ("vim", "less", "htop"):
        require(program)
    web.enter("sh -c 'vim -u NONE -N notes'")
    web.wait_text("vim · Idle")
    web.type("ione 日本語")
    web.keys("Escape")
    web.wait_gone("INSERT")
    web.resize(70, 20)
    wait_for(lambda: len(web.lines()) == 20 and "Help" in web.lines()[-1], web.screen)
    wait_for(lambda: web.enter(':echo &columns."x".&lines') or "70x17" in web.screen(), web.screen)
    web.enter(":wq")
    web.wait_text("bash · Idle")
    assert (sshd.home / "notes").read_text() == "one 日本語\n"

    web.enter("seq 1000 > numbers; less numbers")
    web.wait_text("less · ")
    web.type("G")
    web.wait_text("(END)")
    web.wheel(5, 5, up=True)
    web.wait_gone("(END)")
    web.enter("qhtop")
    web.wait_text("htop · ")
    web.click_on("F2Setup")
    web.wait_text("Display options")


def test_keys_arrive_as_the_program_asked(engine, web, tmp_path):
    heard = record(web, tmp_path, r"\x1b[>1u\x1b[?1h")
    web.send_bytes(b"\x1b[13;2u")
    heard(b"\x1b[13;2u")


def test_escape_the_prefix_and_cursor_keys_reach_a_legacy_program(web, tmp_path):
    heard = record(web, tmp_path, r"\x1b[?1h")
    web.keys("Escape")
    heard(b"\x1b")
    web.keys("Up", "C-]", "C-]", "C-c", "F5")
    heard(b"\x1b\x1bOA\x1d\x03\x1b[15~")


def test_a_big_paste_arrives_whole_in_one_pair_of_brackets(web, tmp_path):
    heard = record(web, tmp_path, r"\x1b[?2004h")
    text = b"".join(hashlib.sha256(bytes(n)).hexdigest().encode() + b"\r" for n in range(16200))
    web.paste(text)
    heard(b"\x1b[200~" + text + b"\x1b[201~")


def test_mouse_and_focus_reports_are_per_pane(web, tmp_path):
    web.command("|")
    web.at_prompt(1)
    heard = record(web, tmp_path, r"\x1b[?1002h\x1b[?1006h\x1b[?1004h")
    left = web.lines()[5].index("│") + 1
    web.click(left + 4, 2 + 6)
    web.command("Left")
    web.command("Right")
    heard(b"\x1b[<0;5;7M\x1b[<0;5;7m\x1b[O\x1b[I")


def test_the_border_stays_straight_beside_emoji_and_cjk(engine, web, tmp_path):
    (tmp_path / "text").write_text(
        "👩‍👩‍👧 family\n❤️ heart\n日本語 end\n" + "界" * 60 + "\nfinished\n"
    )
    web.command("|")
    web.at_prompt(1)
    web.command("Left")
    web.enter(f"clear; cat {tmp_path}/text")
    web.wait_text("finished")
    body = web.lines()[1:-1]
    assert all(line.count("│") == 1 for line in body)
    plain = [line for line in body if "family" not in line and "heart" not in line]
    assert len({text_width(line.partition("│")[0]) for line in plain}) == 1


@pytest.mark.parametrize("ending", ["quit", signal.SIGTERM, signal.SIGHUP])
def test_the_outer_terminal_is_restored_and_no_probe_remains(tmp_path, sshd, ending):
    save_host(sshd)
    wrap = ["sh", "-c", 'stty -g > before; "$@"; stty -g > after; echo gone $?; read x', "sh"]
    with App(tmp_path, "connect", "web", wrap=wrap) as app:
        app.at_prompt()
        record(app, tmp_path, r"\x1b[?1003h\x1b[>31u\x1b[?25l\x1b=")
        wait_for(lambda: app.variable("mouse_all_flag") == "1")
        app.wait_pane(state="needs_you")
        if ending == "quit":
            app.command("q", "y")
        else:
            os.kill(psutil.Process(app.pid).children()[0].pid, ending)
        app.wait_text("gone 0")
        flags = "#{alternate_on}#{mouse_any_flag}#{keypad_flag}#{cursor_flag}#{wrap_flag}"
        assert app.variable(flags) == "00011"
        assert (tmp_path / "before").read_text() == (tmp_path / "after").read_text()
        if ending != "quit":
            assert app.wait_pane(state="needs_you") and app.cli("stop").returncode == 0
        wait_for(lambda: not sshd.processes(), sshd.processes)


def test_splits_resize_zoom_move_and_take_typing_together(web):
    def size(pane, mark):
        web.cli("send", pane, f"clear; echo {mark}=$(stty size)=", "--enter")
        web.cli("wait", pane, "--state", "idle")
        return web.cli("read", pane).stdout.split("=")[1]

    web.command("|")
    web.at_prompt(1)
    web.command("-")
    web.at_prompt(2)
    assert [size(pane, "a") for pane in ("p1", "p2", "p3")] == ["27 50", "13 49", "13 49"]

    web.drag(50, 8, 30, 8)
    web.drag(70, 15, 70, 10)
    web.command("S-Left")
    wait_for(lambda: web.lines()[5].index("│") == 26, web.screen)
    assert size("p3", "b") == "18 73"

    web.command("z")
    web.wait_text("Zoomed")
    assert size("p3", "c") == "27 100"
    web.command("z")

    web.command("b")
    web.enter("echo all$((40+2))")
    wait_for(lambda: web.screen().count("all42") == 3, web.screen)
    web.command("b")

    web.command("!")
    web.enter("New")
    assert web.wait_pane(2, tab="t2")["id"] == "p3"
    web.command("<")
    web.wait_pane(0, id="p3")
    web.drag(*web.find("1 web"), *web.find("2 web"))
    web.wait_pane(2, id="p3")


def test_scrollback_search_and_copy(engine, web):
    web.enter("seq -f 'line %g.' 3000")
    web.wait_text("line 3000.")
    web.wheel(5, 5, up=True)
    web.wait_text("↑ 3/")

    web.command("[")
    web.type("/")
    web.enter("line 17.")
    web.wait_text("line 18.")
    web.type("Vy")
    wait_for(lambda: web.clipboard().strip() == "line 17.", web.clipboard)

    x, y = web.find("line 2990.")
    web.drag(x, y, x + 8, y + 1)
    wait_for(lambda: web.clipboard() == "line 2990.\nline 2991", web.clipboard)

    web.command("{")
    web.wait_text("seq -f")
    web.enter("printf 'a\\nb\\n'")
    web.wait_text("\nb\n")
    web.at_prompt()
    web.command("Y")
    wait_for(lambda: web.clipboard().strip() == "a\nb", web.clipboard)


def test_a_program_writes_the_clipboard_but_cannot_read_it(web, tmp_path):
    heard = record(web, tmp_path, r"\x1b]52;c;c2VjcmV0\x07\x1b]52;c;?\x07\x1b[5n")
    wait_for(lambda: web.clipboard() == "secret")
    heard(b"\x1b]52;c;\x07\x1b[0n")


def test_a_hostile_program_cannot_reach_the_outer_terminal(engine, web, sshd, tmp_path):
    raw = tmp_path / "raw"
    web.run("pipe-pane", f"cat > {raw}")
    nasty = "evil\n'\"$(touch pwned)\x1b]2;EVIL\x07\u202e"
    (sshd.home / nasty).mkdir()
    (sshd.home / "attack").write_bytes(
        b"\x1b]2;a\x1b[31mEVIL\x07\x1bPtmux;\x1b\x1b]52;c;RVZJTA==\x07\x1b\\\x1b_GEVIL\x1b\\"
        + b"\x1b]1337;File=:RVZJTA==\x07\x1b]8;;javascript:EVIL\x07link\x1b]8;;\x07"
        + b"".join(b"\x1b]0;t%d\x07\x07http://localhost:%d/\r\n" % (n, n) for n in range(1, 10001))
        + b"x\x1b[999999999b\x1b]2;"
        + b"y" * 5_000_000
        + b"\x07"
    )
    web.enter("cat attack; cd evil*; echo sur$((1+1))vived; sleep 600")
    web.wait_text("sur2vived")
    assert "evil" in web.wait_pane(program="sleep", source="process")["cwd"]
    web.command("c")
    assert "evil" in web.at_prompt(1)["cwd"]
    sent = raw.read_bytes()
    for sequence in (b"\x1b]2;EVIL", b"\x1b]1337", b"\x1b_G", b"javascript:", "\u202e".encode()):
        assert sequence not in sent
    assert not list(sshd.home.rglob("pwned"))


def test_a_search_of_a_million_lines_holds_up_nothing_and_escape_stops_it(tmp_path):
    config_file("settings.yaml").write_text("scrollback: 1000000\n")
    with App(tmp_path, "local") as app:
        app.at_prompt()
        app.enter("seq -f 'row %.0f.' 1000000 | cat")
        app.wait_text("row 1000000.", timeout=60)
        app.command("[")
        app.type("/")
        app.enter("row 999000.")
        app.wait_text("row 999001.")
        app.type("/")
        app.enter(".row")  # only across two lines, which is the slowest kind of miss
        app.wait_text("Stop searching")
        app.keys("Escape")
        app.wait_gone("Stop searching")
        app.type("q")
        app.enter("echo typed$?")
        assert "not in the scrollback" not in app.wait_text("typed0")
