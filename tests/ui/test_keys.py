"""The user's own keys, the tmux keymap and other keyboard layouts, through the real interface."""

import pytest

from tests.support.app import config_file
from tests.support.decoding import decode
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.terminal.input.key_codes import US_KEY_OF

HOSTS = "hosts: {web: {address: web.invalid}}"
PREFIX = "\x1d"


async def press(ui, sent):
    """What a terminal sends."""
    await ui.send(*decode(sent.encode()))


async def split(ui):
    left = await ui.add_tab()
    await ui.run("split.right")
    await ui.pose(ui.window.focused)
    return left, ui.window.focused


def notices(ui):
    return [notice.text for notice in ui.window.notices._remaining]


async def test_lists_direct_keys_and_arguments():
    settings = """
keys: {focus.left: [h, left], tab.new web: W}
direct_keys: {focus.left: alt+h, focus.right: [M-l, f6], tab.rename 'my notes': alt+n}
pass_keys_to: [editor]
"""
    async with open_ui((120, 50), hosts=HOSTS, settings=settings) as ui:
        left, right = await split(ui)
        for there, back in (
            (PREFIX + "h", "\x1bl"),
            (PREFIX + "\x1b[D", "\x1b[17~"),
            ("\x1bр", "\x1bд"),
        ):
            await press(ui, there)
            assert ui.window.focused is left
            await press(ui, back)
            assert ui.window.focused is right
        assert left.session.typed == right.session.typed == b""

        await press(ui, f"h{PREFIX}\x1bh\x1b[108;3;64u")  # the last is a German Mac's @
        await ui.change(right, program="vim", kind="editor")
        await press(ui, "\x1bh")
        assert (ui.window.focused, right.session.typed) == (right, b"h\x1bh@\x1bh")
        await press(ui, f"{PREFIX}[\x1bh")  # while scrolling, the editor gets no keys
        assert ui.window.focused is left

        await press(ui, f"{PREFIX},\x1bl\x03")  # a dialog keeps every key
        assert ui.window.focused is left
        await press(ui, "\x1bn")
        assert ui.window.active.name == "my notes"
        await ui.command("W")
        await until(lambda: ui.window.focused.host_label == "web")

        ui.window.notices.dismiss_all()
        await ui.command("?")
        shown = " ".join(ui.text().split())
        for line in (
            "Alt-L F6 Focus Right",
            "h Focus Left",
            "arrows Move the Focus",
            "W New Tab: web",
        ):
            assert line in shown
        assert "Save Scrollback" not in shown


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(f"{PREFIX}с", id="Russian, plain"),
        pytest.param("\x1b[1098::93;5uс", id="Russian, kitty"),
        pytest.param("\x1b[27;5;1098~с", id="Russian, xterm"),
        pytest.param(f"{PREFIX}\x1b[1098::99;;1098u", id="Bulgarian, by the reported position"),
        pytest.param(f"{PREFIX}ψ", id="Greek"),
        pytest.param(f"{PREFIX}ב", id="Hebrew"),
        pytest.param(f"{PREFIX}ؤ", id="Arabic"),
        pytest.param(f"{PREFIX}ㅊ", id="Korean"),
        pytest.param(f"{PREFIX}\x1b[0;;12618u", id="Korean, from an input method"),
        pytest.param("\x1b[43::93;5uc", id="German and Spanish"),
        pytest.param("\x1b[36::93;5uc", id="French"),
        pytest.param("\x1b[57;5;93uc", id="Ctrl-AltGr-9 with its text"),
        pytest.param("\x1b[57;5uc", id="Ctrl-AltGr-9 in Ghostty"),
        pytest.param("\x1b[53;5uc", id="Ctrl-5, kitty"),
        pytest.param("\x1b[27;5;53~c", id="Ctrl-5, xterm"),
        pytest.param("\x1b[40::53;5uc", id="Ctrl-5, French"),
        pytest.param(f"{PREFIX}\x1b[99::105;;99u", id="Dvorak keeps its letter"),
    ],
)
async def test_the_prefix_and_c_open_a_tab_on_any_layout(sent):
    async with open_ui() as ui:
        pane = await ui.add_tab()
        await press(ui, sent)
        assert (len(ui.workspace.tabs), pane.session.typed) == (2, b"")


def test_every_russian_letter_has_its_own_place():
    places = {US_KEY_OF[letter] for letter in "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"}
    assert len(places) == 33 and [US_KEY_OF[each] for each in "фяюёії"] == list("az.`s]")


async def test_other_layouts_type_as_before_and_can_send_the_prefix():
    async with open_ui() as ui:
        pane = await ui.add_tab()
        await press(ui, "съ\x1b[43::93;5u\x1b[43::93;5u\x1b[53;5u\x1b[53;5u")
        assert pane.session.typed.decode() == "съ\x1d\x1d"
        pane.emulator.feed(b"\x1b[>1u")
        await press(ui, "\x1b[57;5u")
        assert pane.session.typed.endswith(b"\x1b[57;5u")
        await ui.command("c")
        await press(ui, f"{PREFIX}\x1b[38::49;;38u")  # the French key for 1
        assert ui.window.focused is pane
        await press(ui, f"{PREFIX}Б")  # Shift and the comma key: <
        await press(ui, f"{PREFIX}Ю")
        assert ui.workspace.tabs.index(ui.window.active) == 1


async def test_russian_letters_move_in_a_list_are_typed_in_a_field_and_answer_nothing():
    async with open_ui() as ui:
        await ui.add_tab(program="vim", kind="editor")
        await press(ui, f"{PREFIX}ыоо")
        assert ui.window.overlays.page._list.selected.label == "When something waits for you"
        await press(ui, f"\x1b[27u{PREFIX}бокно\r")
        assert ui.window.active.name == "окно"
        await press(ui, f"{PREFIX}чнет")
        assert ui.workspace.tabs and "Close the pane?" in ui.text()


async def test_the_tmux_keymap():
    async with open_ui(settings="keymap: tmux") as ui:
        first = await ui.add_tab()
        keymap = ui.window.keymap
        assert [
            each.name for each in ui.window.registry if each.key and not keymap.key_of(each.name)
        ] == []
        await press(ui, f"{PREFIX}\x1b[120::98;5u\x02\x02")  # Dvorak's Ctrl-X is not Ctrl-B
        assert first.session.typed == b"\x1d\x18\x02"
        await press(ui, '\x02%\x02"')
        assert len(ui.window.active.panes) == 3
        _, second, third = ui.window.active
        await press(ui, "\x02{")
        assert list(ui.window.active) == [first, third, second]
        await press(ui, "\x02o\x02o")
        assert ui.window.focused is first
        await press(ui, "\x02;")
        await press(ui, "\x02!\x02l")
        assert [len(tab.panes) for tab in ui.workspace.tabs] == [2, 1]
        assert first in list(ui.window.active) and notices(ui) == []


async def test_semicolon_goes_to_the_pane_before():
    async with open_ui() as ui:
        left, right = await split(ui)
        for expected in (left, right, left):
            await ui.command(";")
            assert ui.window.focused is expected
        other = await ui.add_tab()
        for expected in (left, other):
            await ui.command(";")
            assert ui.window.focused is expected
        ui.workspace.close_pane(left)
        await ui.command(";")
        await ui.wait_text("or it has been closed")
        assert ui.window.focused is other


async def test_each_mistake_is_told_with_its_line_and_the_rest_works():
    settings = """\
keys:
  tab.nwe: t
  tab.color purpel: C
  tab.next 1: e
  tab.rename 'a: E
  pane.zoom: [ctlr+z, Z]
  pane.close: ctrl+5
  split.down: U
  split.right: U
direct_keys:
  tab.new: c
  tab.local: alt+t
pass_keys_to: [editr]
"""
    async with open_ui(settings=settings) as ui:
        await until(lambda: any("line 2: " in each and "all 7" in each for each in notices(ui)))
        await ui.command("s")
        told = [row.label for row in ui.window.overlays.page._list.items]
        await ui.keys("escape")
        for line, cause in {
            2: "Did you mean tab.new?",
            3: "not 'purpel'",
            4: "Too many arguments",
            5: "quotation mark is not closed",
            6: "'ctlr+z' is not a key",
            7: "Ctrl-5 is the prefix",
            9: "U is given to split.down too",
            11: "c is needed for typing",
            13: 'Did you mean "editor"?',
        }.items():
            place = f"{config_file('settings.yaml')}, line {line}: "
            assert any(each.startswith(place) and cause in each for each in told), told
        await press(ui, "\x1bt")
        await ui.command("U")
        await ui.command("Z")
        assert ui.window.view_of(ui.window.active).zoomed


async def test_a_taken_key_is_told_once():
    for told in (["Ctrl-] c runs Split Right. New Tab now has no key."], []):
        async with open_ui(settings="keys: {split.right: c}") as ui:
            assert notices(ui) == told
            await ui.workspace.background.wait(0.2)


async def test_all_of_it_is_set_on_the_settings_page():
    async with open_ui((100, 40), hosts=HOSTS) as ui:
        await ui.add_tab()
        await ui.command("s")
        page, path = ui.window.overlays.page, config_file("settings.yaml")

        async def change(label, *steps, saved):
            row = next(row for row in page._list.items if row.label.startswith(label))
            page._list.select(row.command or row.label)
            for step in steps:
                await (ui.type(step) if step.endswith("\r") else ui.keys(step))
            await until(lambda: path.exists() and saved in path.read_text(), lambda: ui.text())

        await change("Focus Left", "a", "h", saved="focus.left:")
        await until(lambda: "Ctrl-] h runs Focus Left. Hosts now has no key." in notices(ui))
        assert ui.workspace.settings.keys == {"focus.left": ("left", "h")}
        await change("Focus Left", "d", "alt+h", saved="focus.left: alt+h")
        await ui.wait_text("←  h  direct Alt-H")
        await change("Focus Right", "d", "alt+h", saved="focus.right: alt+h")
        await until(lambda: "Alt-H runs Focus Right. Focus Left keeps Ctrl-] ←." in notices(ui))
        await ui.keys("d", "x")
        await ui.wait_text("x is needed for typing")
        await change("Programs that", "enter", "editor, agent\r", saved="agent")
        await change("Add a key for", "enter", "tab.new web\r", "d", "f2", saved="tab.new web: f2")
        await ui.wait_text("New Tab: web")
        await change("Focus Left", "r", saved="")
        await until(lambda: "h" in ui.window.keymap.chords_of("page.hosts"))
        await change("Focus Right", "delete", saved="focus.right: none")
        await until(lambda: not ui.window.keymap.key_of("focus.right"))
        await change("Keymap", "enter", "tmux\r", saved="keymap: tmux")
        await ui.wait_text("Ctrl-B")
        assert ui.workspace.settings.pass_keys_to == ("editor", "agent")
        await ui.keys("f2")
        await until(lambda: ui.window.focused.host_label == "web")


@pytest.mark.parametrize("rows", [3, 2100])
async def test_a_block_up_to_a_words_end_is_copied(rows):
    async with open_ui() as ui:
        await ui.add_tab(output="\n".join(["id name size"] * rows))
        await ui.command("[", "g", "w", "ctrl+v", "G", "0", "w")
        await press(ui, "уy")  # the Russian key for e
        await until(lambda: ui.terminal.copied)
        assert ui.terminal.copied == ["\n".join(["name"] * rows)]


async def test_only_related_keys_repeat_without_the_prefix():
    async with open_ui() as ui:
        left, right = await split(ui)
        await press(ui, PREFIX + "\x1b[1;2D" * 2 + "rsync")
        assert (list(ui.window.active), right.session.typed) == ([left, right], b"rsync")
