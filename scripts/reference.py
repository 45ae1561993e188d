#!/usr/bin/env python3
"""Writes the reference pages on keys and settings, and the clients' list of commands.

A test fails when they are stale.
"""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path

from vaulterm.client.remote_commands import MANIFEST
from vaulterm.config.settings import MAX_SCROLLBACK, Settings
from vaulterm.hub.commands import all_sections
from vaulterm.terminal.schemes.catalog import load_schemes
from vaulterm.ui.input.keymap import TMUX_KEYS, chord_label
from vaulterm.ui.input.scrollback import KEYS_HELP
from vaulterm.workspace.commands.arguments import Argument
from vaulterm.workspace.commands.registry import Command, CommandSection

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
GENERATED = "<!-- Written by scripts/reference.py. Edit the code, then run it. -->"

KEYS = """\
{generated}
# Keys and commands

By default every key goes to the pane except the prefix, `{prefix}` or `Ctrl-5`. Press it, then a
key below; press it twice to send it to the pane. A key marked ↻ repeats without the prefix, as do
related ones, such as the other resize keys. Escape closes a page or dialog, and after the prefix it
clears messages. Shift-PgUp and Shift-PgDn scroll without the prefix.

Every list and page moves by ↑ and ↓, `k` and `j`, PgUp and PgDn, and Home and End. A search field
keeps the letters, and also Home and End once it holds text.

The Command Center finds a command by its title, and a script runs it as `vaulterm do COMMAND`.
PANE and TAB default to the focused one, and "gives" says what a script gets back. A pane has "news"
when it asked, failed or finished out of your sight, and an "island" is a named group of tabs.

[Come from tmux](../guides/coming-from-tmux.md) shows how to bind keys of your own. The column "With
tmux" gives the keys that `keymap: tmux` adds. They win over the default ones.

{sections}

## While scrolling

{scrolling}
"""

SETTINGS = """\
{generated}
# Settings

The Settings page (`{prefix} s`) writes `settings.yaml`, which lies [beside
`hosts.yaml`](hosts.md#where-the-files-are). Edits by hand are picked up within a second. `engine`,
`scrollback` and `term_program` apply to new panes, and the rest at once. A dot in a key means
nesting, as in `smart_panes: {{detect: false}}`.

{settings}

## Colour schemes

A scheme replaces a pane's default colours and its 16 named ones. You can choose one for an agent
(in the pane's menu), a tab (in its menu), a host or everything, and the first that is set wins.
Default uses your terminal's own colours. An agent's scheme leaves with the agent, but if a script
wrote to the pane last, it stays until you type there.

Vaulterm's own bars and pages follow your terminal's light or dark background. They change
with it, at once or when its window next gets the focus, and programs that ask are told. With 16
colours, text is tinted only where it stays readable. With `NO_COLOR` set
they use only bold and reverse, while programs in panes keep their colours.

To add a scheme, put `schemes.toml` beside `settings.yaml` and restart. `ansi` lists 16 colours from
black to bright white, or 8 that also serve as the bright ones:

```toml
["Paper"]
foreground = "#101010"
background = "#fafafa"
ansi = ["#000", "#a00", "#0a0", "#a50", "#00a", "#a0a", "#0aa", "#aaa"]
```

The colours of the built-in schemes are their authors':

{schemes}
"""

SETTING_DESCRIPTIONS = {
    "keymap": "The keys to start from: default, or tmux for tmux's prefix and keys.",
    "prefix": "The key that comes before a command's key. The tmux keymap makes it ctrl+b.",
    "smart_panes.detect": "Detect running programs.",
    "smart_panes.notify": "Notify when a long command finishes or an agent needs input.",
    "notifications.waiting": "Notify when something waits for you.",
    "notifications.finished": "Notify when a long command or an agent's turn finishes.",
    "notifications.failed": "Notify when a long command fails.",
    "notifications.title_badge": "Count the panes with news in the terminal's title.",
    "notifications.route": "How notifications travel: auto, terminal, desktop or bell.",
    "notifications.command": "A program and its arguments, run with each notification as JSON.",
    "scheme": "The color scheme of panes that get none from their agent, tab or host.",
    "sidebar": "Show a column that lists every pane by host, with its state.",
    "agent_schemes": "A color scheme for each agent, such as {codex: Dracula}.",
    "engine": "The terminal engine: auto, ghostty or pyte.",
    "scrollback": f"Lines of history in each pane, up to {MAX_SCROLLBACK:,}.",
    "keys": "Keys after the prefix, such as {focus.left: [h, left]}; none unbinds a command.",
    "direct_keys": "Keys that need no prefix, such as {focus.left: alt+h}.",
    "pass_keys_to": "Kinds of program that get the direct keys themselves, such as [editor].",
    "commands": "Commands of your own, such as {git: {run: tig, in: popup, key: G}}.",
    "term_program": 'What TERM_PROGRAM says in a pane; "" leaves it unset.',
    "pull_requests": "Show each branch's pull request in the Agent Overview, through gh.",
    "clipboard_write": "Let programs write the clipboard. They can never read it.",
    "local_mcp": "What MCP may do in local shells and quick connections: none, read or write.",
    "background": "Keep programs and tunnels running after the last window closes.",
    "keep_session": "Keep plain shells on hosts that do not say. While unset, it is offered.",
    "predict_echo": "Show typing before the server echoes it: auto (on slow links), on or off.",
}


def default_text(dotted_key: str) -> str:
    default: object = reduce(getattr, dotted_key.split("."), Settings())
    return default if isinstance(default, str) else json.dumps(default)


SETTINGS_REFERENCE = [(key, default_text(key), text) for key, text in SETTING_DESCRIPTIONS.items()]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(escaped(cell) for cell in line)} |" for line in lines)


def escaped(cell: str) -> str:
    return " ".join(cell.split()).replace("|", r"\|")


def remote_argument(command: Command, argument: Argument) -> dict[str, object]:
    defaults_to_focus = argument.follows_focus and argument in command.body_arguments
    optional = {
        "default": argument.default,
        "help": argument.help or None,
        "choices": argument.choices or None,
        "range": argument.range if argument.kind in (int, float) else None,
    }
    return {
        "name": argument.name,
        "kind": argument.kind.__name__,
        "required": argument.required and not defaults_to_focus,
    } | {field: value for field, value in optional.items() if value is not None}


def remote_command(command: Command) -> dict[str, object]:
    """What the command line and the MCP server need to know of a command."""
    first_line = command.description.partition("\n")[0].removesuffix(".")
    summary = first_line if command.name else command.title or first_line
    return {
        "route": command.route,
        "summary": summary[:1].lower() + summary[1:],
        "description": command.description,
        "arguments": [remote_argument(command, each) for each in command.arguments],
        "blocks": command.blocks,
        "subcommand": command.subcommand,
        "tool": command.tool and dataclasses.asdict(command.tool),
    }


def manifest(sections: Iterable[CommandSection]) -> str:
    declared = (each for section in sections for each in section.declared)
    remote = [remote_command(each) for each in declared if each.subcommand or each.tool]
    return json.dumps(remote, indent=1) + "\n"


def tmux_keys(command: Command) -> str:
    chords = TMUX_KEYS.get(command.name, "").split()
    return " ".join(f"`{chord_label(chord)}`" for chord in chords)


def pages() -> dict[Path, str]:
    common = {"generated": GENERATED, "prefix": chord_label(Settings().prefix)}
    rows_by_title: dict[str, list[Sequence[str]]] = {}
    for section in (each for each in all_sections() if each.commands):
        rows = rows_by_title.setdefault(section.title, [])
        for each in section.commands:
            key = f"`{chord_label(each.key)}`{' ↻' * each.repeats}" if each.key else ""
            rows.append((key, tmux_keys(each), each.title, f"`{each.usage}`", each.description))
    titles = "Key", "With tmux", "Title", "Command", "Does"
    sections = [f"## {title}\n\n{table(titles, rows)}" for title, rows in rows_by_title.items()]
    scrolling = table(("Keys", "Does"), ((f"`{keys}`", text) for keys, text in KEYS_HELP))
    settings = ((f"`{key}`", f"`{value}`", text) for key, value, text in SETTINGS_REFERENCE)
    schemes = ((each.name, each.origin) for each in load_schemes(None).values() if each.colours)
    return {
        MANIFEST: manifest(all_sections()),
        REFERENCE / "keys.md": KEYS.format(
            sections="\n\n".join(sections), scrolling=scrolling, **common
        ),
        REFERENCE / "settings.md": SETTINGS.format(
            settings=table(("Key", "Default", "Meaning"), settings),
            schemes=table(("Scheme", "Origin"), schemes),
            **common,
        ),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
