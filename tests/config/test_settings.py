import pytest
from msgspec import to_builtins

from scripts.reference import SETTINGS_REFERENCE
from vaulterm.config.models import ConfigError
from vaulterm.config.settings import Settings, SettingsStore


def refuse_hyper(chord):
    if "hyper" in chord:
        raise ValueError("there is no such key.")


@pytest.fixture
def settings(paths):
    def load(text):
        paths.settings_file.write_text(text)
        store = SettingsStore(paths, refuse_hyper)
        store.load()
        return store

    return load


def test_the_reference_lists_every_key_with_its_true_default(settings):
    lines, keys = [], []
    for name, default in to_builtins(Settings()).items():
        nested = isinstance(default, dict) and default
        keys += [f"{name}.{key}" for key in default] if nested else [name]
    for key, default, _description in SETTINGS_REFERENCE:
        parent, dot, child = key.partition(".")
        lines += [f"{parent}:", f"  {child}: {default}"] if dot else [f"{key}: {default}"]
    store = settings("\n".join(dict.fromkeys(lines)))
    assert [key for key, _default, _description in SETTINGS_REFERENCE] == keys
    assert (store.error, store.current) == (None, Settings())


def test_values_are_read_as_people_write_them(settings):
    current = settings(
        "smart_panes: {detect: Off}\nscrollback: '50_000'\nengine: Pyte\nterm_program: ''\n"
        "keys: {tab.new: n, tab.next: 1, quit: None}\nagent_schemes: {codex: 3024}"
    ).current
    assert (current.smart_panes.detect, current.smart_panes.notify) == (False, True)
    assert (current.scrollback, current.engine, current.term_program) == (50_000, "pyte", "")
    assert current.keys == {"tab.new": ("n",), "tab.next": ("1",), "quit": ()}
    assert current.agent_schemes == {"codex": "3024"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nscrolback: 5", 'line 2: scrolback: unknown key. Did you mean "scrollback"?'),
        ("scrollback: -1", "from 0 to"),
        ("smart_panes: off", "line 1: smart_panes: expected"),
        ("smart_panes.detect: off", 'write "smart_panes:", and "detect:" indented below it'),
        ("notifications:\n  route: mail", "line 2: notifications.route: expected auto, terminal"),
    ],
)
async def test_a_broken_file_grants_nothing_and_is_not_overwritten(settings, paths, text, words):
    store = settings(text)
    assert words in str(store.error)
    assert store.current == Settings(local_mcp="none")
    with pytest.raises(ConfigError):
        await store.save(("scheme",), "Nord")
    assert paths.settings_file.read_text() == text


async def test_a_mistaken_key_is_left_out_alone_and_stays_in_the_file(settings, paths):
    text = (
        "scrollback: 7\nprefix: hyper+a\nkeys:\n  quit: hyper+q\n  focus.left:\n  - hyper+h\n"
        "  - h\n  - {a: b}\n  tab.new: t\ndirect_keys: alt+h\n"
    )
    store = settings(text)
    assert [each.removeprefix(f"{paths.settings_file}, ") for each in store.mistakes] == [
        "line 2: prefix: there is no such key.",
        "line 4: keys.quit: there is no such key.",
        "line 6: keys.focus.left[1]: there is no such key.",
        "line 8: keys.focus.left[3]: expected text, found a set of keys. Put the text in quotes.",
        'line 10: direct_keys: expected "key: value" entries, found "alt+h".',
    ]
    keys = {"focus.left": ("h",), "tab.new": ("t",)}
    assert (store.error, store.current) == (None, Settings(scrollback=7, keys=keys))
    await store.save(("scheme",), "Nord")
    assert paths.settings_file.read_text() == text + "scheme: Nord\n"
    assert len(store.mistakes) == 5


async def test_saving_keeps_the_rest(settings, paths):
    store = settings("smart_panes: {detect: true, notify: yes}  # mine\n")
    await store.save(("smart_panes", "detect"), False)
    await store.save(("scrollback",), "500")
    await store.save(("keys", "tab.new"), "-")
    await store.save(("agent_schemes", "codex"), "Nord")
    await store.save(("agent_schemes", "codex"), None)
    with pytest.raises(ConfigError, match="engine: expected"):
        await store.save(("engine",), "xterm")
    assert paths.settings_file.read_text() == (
        "smart_panes: {detect: false, notify: yes}  # mine\n"
        'scrollback: 500\nkeys:\n  tab.new: "-"\n'
    )
    assert (store.current.smart_panes.detect, store.current.keys) == (False, {"tab.new": ("-",)})
