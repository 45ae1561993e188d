#!/usr/bin/env python3
"""Writes docs/keys.md and docs/settings.md from the code. A test fails when they are stale."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vaulterm.config.settings import SETTINGS_REFERENCE, Settings
from vaulterm.terminal.schemes.catalog import load_schemes
from vaulterm.ui.commands import ALL_SECTIONS
from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.input.scrollback import KEYS_HELP

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Written by scripts/reference.py. Edit the code, then run it. -->"

KEYS = """\
{generated}
# Keys and commands

Every key goes to the pane except the prefix, `{prefix}`. Press it, then a key below; press it twice
to send it to the pane. Keys marked ↻ repeat without the prefix. Escape closes a page or dialog, and
after the prefix it clears the notices. Shift-PgUp and Shift-PgDn scroll without the prefix.

Commands are also in the Command Center or on a page. A script runs one as `vaulterm do COMMAND`.
PANE and TAB default to the focused one. Rebind a key on the Settings page, or in `settings.yaml`:

```yaml
prefix: ctrl+a
keys: {{split.right: v, tab.close: none}}
```

{sections}

## While scrolling

{scrolling}
"""

SETTINGS = """\
{generated}
# Settings

The Settings page (`{prefix} s`) writes `settings.yaml`, which lies [beside
`hosts.yaml`](hosts.md#where-the-files-are). Edits by hand are picked up within a second. `engine`,
`scrollback` and `term_program` apply to new panes, and the rest at once. A dot means nesting:
`smart_panes: {{detect: false}}`.

{settings}

## Colour schemes

A scheme replaces a pane's default colours and its 16 named ones, and is what the pane's colour
queries answer. The first that is set wins: the agent's (right-click its pane), the tab's (its
menu), the host's, then `scheme`. Default is your terminal's own colours.

An agent's scheme leaves with the agent, unless a script or MCP client wrote to the pane last. Then
it stays until you type there.

To add a scheme, put `schemes.toml` beside `settings.yaml`, in the format of the
[built-in file](../vaulterm/terminal/schemes/schemes.toml), and restart.
The colours are their authors':

{schemes}

The chrome follows your terminal's light or dark background. With `NO_COLOR` set it uses bold and
reverse only; programs in panes keep their colours.
"""


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join(f"| {' | '.join(escaped(cell) for cell in line)} |" for line in lines)


def escaped(cell: str) -> str:
    return cell.replace("|", r"\|")


def pages() -> dict[Path, str]:
    common = {"generated": GENERATED, "prefix": pretty(Settings().prefix)}
    sections = []
    for section in ALL_SECTIONS:
        rows = []
        for each in section.commands:
            key = f"`{pretty(each.key)}`{' ↻' * each.repeats}" if each.key else ""
            rows.append((key, each.title, f"`{each.usage}`", each.description))
        sections.append(f"## {section.title}\n\n{table(('Key', 'Title', 'Command', 'Does'), rows)}")
    scrolling = table(("Keys", "Does"), ((f"`{keys}`", text) for keys, text in KEYS_HELP))
    settings = ((f"`{key}`", f"`{value}`", text) for key, value, text in SETTINGS_REFERENCE)
    schemes = ((each.name, each.origin) for each in load_schemes(None).values() if each.colours)
    return {
        DOCS / "keys.md": KEYS.format(
            sections="\n\n".join(sections), scrolling=scrolling, **common
        ),
        DOCS / "settings.md": SETTINGS.format(
            settings=table(("Key", "Default", "Meaning"), settings),
            schemes=table(("Scheme", "Origin"), schemes),
            **common,
        ),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
