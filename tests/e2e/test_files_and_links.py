import os

from tests.support.app import App, save_host
from tests.support.clipboard import fill_clipboard
from tests.support.waiting import wait_for

CTRL_CLICK, RIGHT_CLICK = 16, 2


def test_the_files_page_fetches_renames_sends_and_deletes(web, sshd, tmp_path):
    (logs := sshd.home / "all logs").mkdir()
    (logs / "today").write_text("remote")
    (tmp_path / "report.txt").write_text("local")
    web.command("e")
    web.click_on("all logs/")
    web.click_on("today")
    web.keys("Enter")
    web.wait_text("To this computer")
    web.keys("Enter")
    web.wait_text("Saved as")
    assert (tmp_path / "today").read_text() == "remote"

    web.keys("r")
    web.wait_text("New name")
    web.enter("\x15yesterday")
    web.wait_text("▌yesterday")
    web.keys("x")
    web.wait_text("Delete yesterday?")
    web.keys("y")
    web.wait_text("This folder is empty.")

    web.keys("u")
    web.wait_text("From this computer")
    web.enter("repor")
    web.wait_text("There is no such file")
    web.wait_text("│ repor ")  # the dialog is back, with what was typed
    web.keys("Tab")
    web.wait_text("report.txt")
    web.keys("Enter")
    web.wait_text("Sent to web:")
    assert os.listdir(logs) == ["report.txt"]


def test_links_open_by_click_menu_and_list(web, sshd, tmp_path):
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1 unread" >>{tmp_path}/opened\n')
    site = "https://example.org"
    (sshd.home / "links").write_text(
        f"{site}/{'long/' * 30}end\n\x1b]8;;{site}/hidden\x1b\\the manual\x1b]8;;\x1b\\\n"
    )
    web.enter("cat links")
    web.click_on("long/end", CTRL_CLICK)
    assert web.opened(1)[0] == f"{site}/{'long/' * 30}end"

    web.click_on("the manual", RIGHT_CLICK)
    web.click_on("Open This Link")
    web.wait_text(f"{site}/hidden")
    web.keys("y")
    assert web.opened(2)[0] == f"{site}/hidden"

    web.command("L")
    web.wait_text("Links, newest first")
    web.keys("Down", "Enter")
    assert web.opened(3)[0] == web.opened(1)[0]


def test_the_paste_key_uploads_an_image_and_a_drop_asks_first(tmp_path, sshd):
    save_host(sshd, keep_session=False)
    clipboard = fill_clipboard(tmp_path, {"image/png": b"the pixels\n"})
    with App(tmp_path, "connect", "web", env=clipboard) as app:
        app.at_prompt()
        app.type("cat ")
        app.command("v", "Enter")
        app.wait_text("the pixels")

        # One computer is both ends, but this path leads to another folder on each.
        (tmp_path / "dropped").write_text("the drop\n")
        app.type("cat ")
        app.paste("/proc/self/cwd/dropped")
        app.wait_text("Upload dropped to web?")
        assert not list(sshd.home.rglob("dropped"))
        app.keys("y")
        wait_for(lambda: "/dropped" in app.cli("read", "p1").stdout.replace("\n", ""), app.screen)
        app.keys("Enter")
        app.wait_text("the drop")
