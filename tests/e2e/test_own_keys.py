"""The user's own keys, in tmux and over SSH."""

from tests.support.app import App, config_file, save_host
from tests.support.programs import require

SETTINGS = """\
direct_keys: {focus.left: alt+h, focus.down: alt+j, focus.up: alt+k, focus.right: alt+l}
pass_keys_to: [editor]
"""


def test_alt_hjkl_move_between_panes_while_vim_keeps_its_own(tmp_path, sshd):
    require("vim")
    save_host(sshd, keep_session=False)
    config_file("settings.yaml").write_text(SETTINGS)
    # vim reads Alt as <M-h> if it has asked for modifyOtherKeys, and else as Escape and the letter.
    spellings = [(key, form.format(key)) for key in "hjkl" for form in ("<M-{}>", "<Esc>{}")]
    maps = (f"nnoremap {keys} :echo 'vim got' '{key}'<CR>\n" for key, keys in spellings)
    (sshd.home / "maps.vim").write_text("".join(maps))
    with App(tmp_path, "connect", "web", size=(120, 36)) as app:

        def assert_in(pane):
            app.enter("clear; echo in-$name-$((count += 1))")
            visits[pane] += 1
            app.wait_text(f"in-{pane}-{visits[pane]}")

        visits = {"left": 0, "upper": 0, "lower": 0}
        for index, (name, split) in enumerate(zip(visits, ("|", "-", None), strict=True)):
            app.at_prompt(index)
            app.enter(f"name={name}")
            if split:
                app.command(split)
        for key, pane in (("k", "upper"), ("j", "lower"), ("k", "upper"), ("h", "left")):
            app.keys(f"M-{key}")
            assert_in(pane)

        app.enter("vim -N -u maps.vim")
        app.wait_pane(0, kind="editor")
        for key in "ljkh":
            app.keys(f"M-{key}")
            app.wait_text(f"vim got {key}")
        app.enter(":q")
        app.wait_pane(0, kind="shell")
        app.keys("M-l", "M-k")
        assert_in("upper")

        app.command()
        app.type("с")  # Russian, on the key marked C
        app.wait_pane(3, connection="connected")
